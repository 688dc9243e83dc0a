"""The numbers that the rules read."""

import math

import numpy as np
from numpy.typing import NDArray

from boxjump.config import REWARD_MODES, Config
from boxjump.lanes import BITS, FLOATS, layout
from boxjump.physics.constants import MAX_TRAVEL, MAX_TURN, RESTING_GAP, SKIN

NOTHING, LEFT, RIGHT, JUMP = range(4)
NUM_ACTIONS = 4
PUSH_FORCE = 10.0  # N per kg
JUMP_FORCE = 250.0  # N per kg, for one substep
WALKING_SPEED = 2.0  # m/s, beyond which a push does nothing

CALM_SPEED = 0.5  # m/s
CALM_SUBSTEPS = 10
HOLDING_SLOPE = 0.5  # a contact holds a box up if its normal's y is at least this: within 60 degrees of straight up

DIP = 0.001  # box heights below 0 at which a box that stays in the physics reads as fallen
BAND_MARGIN = 0.1  # m by which the centre sensors' bands are narrower than a box
DENSE_CAP = 1000.0  # on an agent's share of a team's squared or cubed height

BODY_VALUES = 11  # the observation's values that describe the agent's own box
VX_UNIT, VY_UNIT, SPIN_UNIT = 2, 8, 2  # what reads as 1 in an observation

# What the rules need only while they work on one block: a row per rank.
NOTES = layout(
    held=BITS,
    paid=BITS,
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

_FIELDS = {
    np.int64: "num_boxes substeps power obs_size shared_values",
    np.float64: (
        "box_height zero_y first_x spacing random_spacing rise_scale dense_scale dense_cap least_height "
        "least_own_height team_divisor penalty_fall penalty_fall_termination termination_max_height "
        "termination_reward_coef"
    ),
    np.int32: "max_timestep unpaid_steps",
    np.float32: (
        "push_force jump_force top_speed top_spin arena_width ray_x ray_y band_x band_y support_x support_y "
        "tower_y removal_y fall_y fall_left fall_right"
    ),
    np.bool_: (
        "fixed_rotation pays_rise own_height stable_only termination_on_fall reward_only_biggest_tower "
        "include_highest agent_one_hot include_num_boxes "
        "screen_frame stable_needs_support judged_before_move team_bears_falls true_rays best_height_lags "
        "clock_counts_up"
    ),
}
RULES = np.dtype([(name, kind) for kind, names in _FIELDS.items() for name in names.split()], align=True)


def obs_size(config: Config) -> int:
    extras = config.agent_one_hot * config.num_boxes + config.include_num_boxes
    return BODY_VALUES + config.include_highest + config.include_time + extras


def zero_y(config: Config) -> float:
    """The y at which boxes start and height is 0. At the resting gap it is rounded as the state rounds it."""
    half = config.box_height / 2
    return float(np.float32(half + RESTING_GAP)) if config.rules.allows_for_gap else half


def speed_limits(config: Config) -> tuple[float, float]:
    """The greatest speed (m/s) and spin (rad/s) that an observation reports."""
    speed, spin = MAX_TRAVEL / config.substep_seconds, MAX_TURN / config.substep_seconds
    if config.rules.clips_speeds:
        return speed, spin
    # An impact adds no energy, but may turn all of a box's speed into spin, or its spin into speed.
    gyration = math.hypot(config.box_width, config.box_height) / math.sqrt(12)
    most = 1.001 * math.hypot(speed, spin * gyration)
    return most, most / gyration


def _pay_rates(config: Config) -> dict[str, float]:
    mode, shares = REWARD_MODES[config.reward_mode], config.rules.rewards_are_shares
    agents, substeps = config.num_boxes if shares else 1, config.physics_steps_per_action
    return {
        "rise_scale": 1 / (agents * substeps) if shares else 1,
        "dense_scale": mode.scale / (agents * substeps),
        "dense_cap": DENSE_CAP / substeps if shares and mode.power > 1 and not mode.own_height else math.inf,
        "team_divisor": 1 if shares else config.num_boxes,
    }


def _fall_limits(config: Config) -> dict[str, float]:
    """Where a box falls, and how low the boxes that remain can count."""
    nowhere = {"removal_y": -math.inf, "fall_y": -math.inf, "fall_left": -math.inf, "fall_right": math.inf}
    staying = {"least_height": -1, "least_own_height": -math.inf, "tower_y": zero_y(config) - config.box_height}
    limits: dict[str, dict[str, float]] = {
        "under the floor": {"removal_y": 0, "least_height": 0, "least_own_height": 0, "tower_y": -math.inf},
        "below height 0": staying | {"fall_y": zero_y(config) - DIP * config.box_height},
        "past the ends": staying | {"fall_left": 0, "fall_right": config.arena_width},
    }
    return nowhere | limits[config.rules.fallen_when]


def rule_constants(config: Config) -> NDArray[np.void]:
    """The options as the rules read them: an array of one RULES record."""
    mass = config.box_width * config.box_height if config.rules.forces_scale_with_mass else 1
    support_margin = max(0.05 * config.box_height, SKIN * config.rules.allows_for_gap)
    values = vars(config) | REWARD_MODES[config.reward_mode]._asdict() | config.rules._asdict()
    values |= _pay_rates(config) | _fall_limits(config)
    values |= {
        "substeps": config.physics_steps_per_action,
        "obs_size": obs_size(config),
        "shared_values": config.include_highest + config.include_time,
        "zero_y": zero_y(config),
        "first_x": config.arena_width / 2 - config.spacing * (config.num_boxes - 1) / 2,
        "termination_max_height": config.termination_max_height or math.inf,
        "push_force": PUSH_FORCE * mass / config.physics_timestep_multiplier,
        "jump_force": JUMP_FORCE * mass / config.physics_timestep_multiplier,
        "top_speed": speed_limits(config)[0],
        "top_spin": speed_limits(config)[1],
        "ray_x": config.ray_length * config.box_width,
        "ray_y": config.ray_length * config.box_height,
        "band_x": config.box_width - BAND_MARGIN,
        "band_y": config.box_height - BAND_MARGIN,
        "support_x": config.box_width
        - min(support_margin, config.box_width / 2 if config.rules.allows_for_gap else math.inf),
        "support_y": support_margin,
    }
    return np.array([tuple(values[name] for name in RULES.names or ())], RULES)
