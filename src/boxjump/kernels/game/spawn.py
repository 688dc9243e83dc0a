"""Starts an episode, from each world's own random number generator."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from boxjump.kernels.game.constants import REST_SUBSTEPS
from boxjump.kernels.physics.properties import default_properties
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
    select_by_field,
    where,
    words,
)
from boxjump.kernels.state import FLOOR_ID, MAX_PLATFORMS

_MULTIPLIER_HIGH, _MULTIPLIER_LOW = 0x2360ED051FC65DA4, 0x4385DF649FCCF645  # PCG64's
GENERATOR_FIELDS = "rng_high", "rng_low", "increment_high", "increment_low"


def seed_fields(seeds: Sequence[int]) -> dict[str, NDArray[np.uint64]]:
    """The WORLD fields with which each world draws the same numbers as `numpy.random.default_rng(seed)`."""
    states = [np.random.PCG64(seed).state["state"] for seed in seeds]
    halves = [(*divmod(state["state"], 1 << 64), *divmod(state["inc"], 1 << 64)) for state in states]
    return dict(zip(GENERATOR_FIELDS, np.array(halves, np.uint64).reshape(-1, 4).T, strict=True))


@inlined
def next_uniform(world: Row, chosen: Mask) -> Doubles:
    """The next draw in [0, 1), advancing only the chosen worlds' generators."""
    old_high, old_low = world.rng_high, world.rng_low
    low = old_low * _MULTIPLIER_LOW + world.increment_low
    carry = multiply_high(old_low, words(_MULTIPLIER_LOW)) + words(low < world.increment_low)
    high = old_high * _MULTIPLIER_LOW + old_low * _MULTIPLIER_HIGH + world.increment_high + carry
    world.rng_high, world.rng_low = where(chosen, high, old_high), where(chosen, low, old_low)
    mixed, rotation = high ^ low, high >> 58
    return doubles((mixed >> rotation | mixed << (-rotation & 63)) >> 11) * 2.0**-53


@inlined
def _reset_properties(first: Row, rules: Constants, physics: Constants, boxes: Table, new: Mask) -> None:
    own = default_properties(first, physics)
    for rank in range(rules.num_bodies):
        box = boxes[rank]
        box.half_width = where(new, own.half_width, box.half_width)
        box.half_height = where(new, own.half_height, box.half_height)
        box.radius, box.rest_y = where(new, own.radius, box.radius), where(new, rules.zero_y, box.rest_y)
        box.density, box.strength = where(new, 1, box.density), where(new, 1, box.strength)
        box.inverse_mass, box.inverse_inertia = where(new, 1, box.inverse_mass), where(new, 1, box.inverse_inertia)
        box.greatest_half_width = where(new, own.half_width, box.greatest_half_width)
        box.greatest_radius = where(new, own.radius, box.greatest_radius)
        box.box_friction = where(new, own.box_friction, box.box_friction)
        box.floor_friction = where(new, own.floor_friction, box.floor_friction)
        box.present |= new
    for index in range(MAX_PLATFORMS):
        boxes[rules.num_bodies + index].in_play &= ~new


@inlined
def _keep_properties(first: Row, rules: Constants, physics: Constants, boxes: Table, new: Mask) -> None:
    pass


_set_properties = select_by_field("present", present=_reset_properties, absent=_keep_properties)


@kernel
def spawn(rules: Constants, physics: Constants, world: Row, boxes: Table) -> None:
    """Begin a new episode in the worlds marked `needs_reset`: a row of boxes at rest, each a little out of place."""
    new = world.needs_reset
    for rank in range(rules.num_bodies):
        box = boxes[rank]
        offset = 2 * rules.random_spacing * next_uniform(world, new) - rules.random_spacing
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
    _set_properties(boxes[0], rules, physics, boxes, new)
    world.best_height, world.previous_best = where(new, 0, world.best_height), where(new, 0, world.previous_best)
    world.clock, world.horizon = where(new, 0, world.clock), where(new, ints(rules.max_timestep), world.horizon)
    world.gravity = where(new, physics.gravity, world.gravity)
    world.active |= new
    world.done &= ~new
    world.needs_reset &= ~new
