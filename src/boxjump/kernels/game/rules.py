"""The rules' constants, made from the options, and the layout of their scratch memory."""

import math

import numpy as np
from numpy.typing import NDArray

from boxjump.config import REWARD_MODES, Config, Form
from boxjump.kernels.game.constants import BAND_MARGIN, DENSE_REWARD_CAP, FALL_DEPTH, JUMP_FORCE, PUSH_FORCE
from boxjump.kernels.game.observation_layout import OPTIONAL_VALUES, ObservationLayout, speed_limits
from boxjump.kernels.physics.constants import RESTING_GAP, SKIN
from boxjump.kernels.simd import BITS, FLOATS, INDEX, INTS, layout

# What the rules need only while they work on one block: a row per rank.
RULE_SCRATCH = layout(
    supported=INDEX,  # by the floor, or by a chain of boxes down to it; as `lane_bits`
    in_tower=BITS,
    left=FLOATS,  # m from the centre to the nearest hit so far
    right=FLOATS,
    up=FLOATS,
    down=FLOATS,
    tan=FLOATS,  # the box as two slabs; see sensors.py
    cot=FLOATS,
    side_x=FLOATS,
    side_y=FLOATS,
    end_x=FLOATS,
    end_y=FLOATS,
)

# In the general form, the first rows also hold one box's nearest neighbours so far.
GENERAL_RULE_SCRATCH = layout(
    **{name: RULE_SCRATCH[name] for name in RULE_SCRATCH.names or ()},
    **dict.fromkeys(["square", "dx", "dy", "vx", "vy", "width", "height"], FLOATS),
    id=INTS,
)

ABSENT = -1  # the column of an optional value that is left out

_OPTIONAL = *(value.name for value in OPTIONAL_VALUES), "neighbour", "own_body"
_FIELDS = {
    np.int64: "num_boxes num_bodies neighbours substeps power obs_size "
    + " ".join(f"{name}_column" for name in _OPTIONAL),
    np.float64: (
        "box_height zero_y first_x spacing random_spacing rise_scale dense_scale dense_cap least_height "
        "least_own_height team_divisor penalty_fall penalty_fall_termination termination_max_height "
        "termination_reward_coef"
    ),
    np.int32: "max_timestep unrewarded_steps",
    np.float32: (
        "push_force jump_force max_speed max_spin arena_width ray_x ray_y band_x band_y support_x support_y "
        "tower_y removal_y fall_y fall_left fall_right"
    ),
    np.bool_: (
        "fixed_rotation rewards_rise own_height stable_only termination_on_fall reward_only_biggest_tower "
        "screen_frame stable_needs_support rewards_before_move shared_fall_penalty true_rays best_height_lags "
        "clock_counts_up continuous_actions"
    ),
}
RULES = np.dtype([(name, kind) for kind, names in _FIELDS.items() for name in names.split()], align=True)


def zero_y(config: Config) -> float:
    """The y at which boxes start and height is 0. At the resting gap it is rounded as the state rounds it."""
    half = config.box_height / 2
    return float(np.float32(half + RESTING_GAP)) if config.rules.allows_for_gap else half


def _reward_scales(config: Config) -> dict[str, float]:
    mode, shares = REWARD_MODES[config.reward_mode], config.rules.rewards_are_shares
    agents, substeps = config.num_boxes if shares else 1, config.physics_steps_per_action
    return {
        "rise_scale": 1 / (agents * substeps) if shares else 1,
        "dense_scale": mode.scale / (agents * substeps),
        "dense_cap": DENSE_REWARD_CAP / substeps if shares and mode.power > 1 and not mode.own_height else math.inf,
        "team_divisor": 1 if shares else config.num_boxes,
    }


def _fall_limits(config: Config) -> dict[str, float]:
    """Where a box falls, and how low the boxes that remain can count."""
    nowhere = {"removal_y": -math.inf, "fall_y": -math.inf, "fall_left": -math.inf, "fall_right": math.inf}
    staying = {"least_height": -1, "least_own_height": -math.inf, "tower_y": zero_y(config) - config.box_height}
    limits: dict[str, dict[str, float]] = {
        "under the floor": {"removal_y": 0, "least_height": 0, "least_own_height": 0, "tower_y": -math.inf},
        "below height 0": staying | {"fall_y": zero_y(config) - FALL_DEPTH * config.box_height},
        "past the ends": staying | {"fall_left": 0, "fall_right": config.arena_width},
    }
    return nowhere | limits[config.rules.fallen_when]


def rule_constants(config: Config, form: Form) -> NDArray[np.void]:
    """The options as the rules read them: an array of one RULES record."""
    mass = config.box_width * config.box_height if config.rules.forces_scale_with_mass else 1
    support_margin = max(0.05 * config.box_height, SKIN * config.rules.allows_for_gap)
    values = vars(config) | REWARD_MODES[config.reward_mode]._asdict() | config.rules._asdict()
    values |= _reward_scales(config) | _fall_limits(config)
    observation = ObservationLayout(config, form)
    values |= {f"{name}_column": observation.offsets.get(name, ABSENT) for name in _OPTIONAL}
    values |= {
        "num_bodies": config.num_boxes + form.num_crates,
        "substeps": config.physics_steps_per_action,
        "obs_size": observation.size,
        "zero_y": zero_y(config),
        "first_x": config.arena_width / 2 - config.spacing * (config.num_boxes - 1) / 2,
        "termination_max_height": config.termination_max_height or math.inf,
        "push_force": PUSH_FORCE * mass / config.physics_timestep_multiplier,
        "jump_force": JUMP_FORCE * mass / config.physics_timestep_multiplier,
        "max_speed": speed_limits(config)[0],
        "max_spin": speed_limits(config)[1],
        "ray_x": config.ray_length * config.box_width,
        "ray_y": config.ray_length * config.box_height,
        "band_x": config.box_width - BAND_MARGIN,
        "band_y": config.box_height - BAND_MARGIN,
        "support_x": config.box_width
        - min(support_margin, config.box_width / 2 if config.rules.allows_for_gap else math.inf),
        "support_y": support_margin,
    }
    return np.array([tuple(values[name] for name in RULES.names or ())], RULES)
