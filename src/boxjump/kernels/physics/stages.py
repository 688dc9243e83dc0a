"""The stages of a native step. A thread notes the one that it is in, and `boxjump bench` samples that note."""

from enum import IntEnum

from boxjump.kernels.simd import Table, inlined


class Stage(IntEnum):
    OUTSIDE = 0
    CONTACTS = 1
    ACTIONS_AND_MOTION = 2
    WARM_STARTS = 3
    VELOCITY_SOLVER = 4
    POSITION_SOLVER = 5
    FLOOR_IMPACTS = 6
    STABILITY_AND_REWARDS = 7
    SENSORS_AND_OBSERVATIONS = 8


@inlined
def enter(bodies: Table, stage: Stage) -> None:
    bodies[0].stage = stage.value
