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
        "box_height resting_y first_x spacing random_spacing scale penalty_fall penalty_fall_termination "
        "termination_max_height termination_reward_coef"
    ),
    np.int32: "max_timestep",
    np.float32: "push_force jump_force top_speed top_spin arena_width ray_x ray_y support_x support_y",
    np.bool_: (
        "pays_rise own_height stable_only termination_on_fall reward_only_biggest_tower "
        "include_highest agent_one_hot include_num_boxes"
    ),
}
RULES = np.dtype([(name, kind) for kind, names in _FIELDS.items() for name in names.split()], align=True)


def obs_size(config: Config) -> int:
    extras = config.agent_one_hot * config.num_boxes + config.include_num_boxes
    return BODY_VALUES + config.include_highest + config.include_time + extras


def resting_y(config: Config) -> float:
    """The y of a box that rests on the floor, rounded as the state rounds it so that its height is exactly 0."""
    return float(np.float32(config.box_height / 2 + RESTING_GAP))


def rule_constants(config: Config) -> NDArray[np.void]:
    """The options as the rules read them: an array of one RULES record."""
    strength = config.box_width * config.box_height / config.physics_timestep_multiplier
    support_margin = max(0.05 * config.box_height, SKIN)  # a low box must still find what it rests on
    values = vars(config) | REWARD_MODES[config.reward_mode]._asdict()
    values |= {
        "substeps": config.physics_steps_per_action,
        "obs_size": obs_size(config),
        "shared_values": config.include_highest + config.include_time,
        "resting_y": resting_y(config),
        "first_x": config.arena_width / 2 - config.spacing * (config.num_boxes - 1) / 2,
        "termination_max_height": config.termination_max_height or math.inf,
        "push_force": PUSH_FORCE * strength,
        "jump_force": JUMP_FORCE * strength,
        "top_speed": MAX_TRAVEL / config.substep_seconds,
        "top_spin": MAX_TURN / config.substep_seconds,
        "ray_x": config.ray_length * config.box_width,
        "ray_y": config.ray_length * config.box_height,
        "support_x": config.box_width - min(support_margin, config.box_width / 2),
        "support_y": support_margin,
    }
    return np.array([tuple(values[name] for name in RULES.names or ())], RULES)
