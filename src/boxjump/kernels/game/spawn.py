"""Starts an episode, from each world's own random number generator."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from boxjump.kernels.game.constants import REST_SUBSTEPS
from boxjump.kernels.simd import (
    Constants,
    Doubles,
    Mask,
    Row,
    Table,
    doubles,
    floats,
    inlined,
    ints,
    kernel,
    multiply_high,
    where,
    words,
)
from boxjump.kernels.state import FLOOR_ID

_MULTIPLIER_HIGH, _MULTIPLIER_LOW = 0x2360ED051FC65DA4, 0x4385DF649FCCF645  # PCG64's


def seed_fields(seeds: Sequence[int]) -> dict[str, NDArray[np.uint64]]:
    """The WORLD fields with which each world draws the same numbers as `numpy.random.default_rng(seed)`."""
    states = [np.random.PCG64(seed).state["state"] for seed in seeds]
    halves = [(*divmod(state["state"], 1 << 64), *divmod(state["inc"], 1 << 64)) for state in states]
    names = "rng_high", "rng_low", "increment_high", "increment_low"
    return dict(zip(names, np.array(halves, np.uint64).reshape(-1, 4).T, strict=True))


@inlined
def _uniform(world: Row, chosen: Mask) -> Doubles:
    """The next draw in [0, 1), advancing only the chosen worlds' generators."""
    old_high, old_low = world.rng_high, world.rng_low
    low = old_low * _MULTIPLIER_LOW + world.increment_low
    carry = multiply_high(old_low, words(_MULTIPLIER_LOW)) + words(low < world.increment_low)
    high = old_high * _MULTIPLIER_LOW + old_low * _MULTIPLIER_HIGH + world.increment_high + carry
    world.rng_high, world.rng_low = where(chosen, high, old_high), where(chosen, low, old_low)
    mixed, rotation = high ^ low, high >> 58
    return doubles((mixed >> rotation | mixed << (-rotation & 63)) >> 11) * 2.0**-53


@kernel
def spawn(rules: Constants, world: Row, boxes: Table) -> None:
    """Begin a new episode in the worlds marked `needs_reset`: a row of boxes at rest, each a little out of place."""
    new = world.needs_reset
    for rank in range(rules.num_boxes):
        box = boxes[rank]
        offset = 2 * rules.random_spacing * _uniform(world, new) - rules.random_spacing
        box.id = where(new, rank, box.id)
        box.x = where(new, floats(rules.first_x + rank * rules.spacing + offset), box.x)
        box.y, box.y_remainder = where(new, rules.zero_y, box.y), where(new, 0, box.y_remainder)
        box.angle, box.cos, box.sin = where(new, 0, box.angle), where(new, 1, box.cos), where(new, 0, box.sin)
        box.vx, box.vy, box.spin = where(new, 0, box.vx), where(new, 0, box.vy), where(new, 0, box.spin)
        box.cached_contacts = where(new, 0, box.cached_contacts)
        box.rest_substeps = where(new, REST_SUBSTEPS * rules.stable_needs_support, box.rest_substeps)
        box.support = where(new, FLOOR_ID, box.support)
        box.in_play |= new
        box.stable = where(new, rules.stable_needs_support, box.stable)
    world.best_height, world.previous_best = where(new, 0, world.best_height), where(new, 0, world.previous_best)
    world.clock, world.horizon = where(new, 0, world.clock), where(new, ints(rules.max_timestep), world.horizon)
    world.active |= new
    world.done &= ~new
    world.needs_reset &= ~new
