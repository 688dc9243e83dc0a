"""What the solver does to one row of constraints. Its layout selects the code for rotating boxes or for fixed ones."""

from boxjump.kernels.physics import fixed, rotating
from boxjump.kernels.physics.constants import IMPULSE_TOLERANCE, LOW, LOW_IMPULSE_TOLERANCE, TALL
from boxjump.kernels.physics.properties import weights
from boxjump.kernels.physics.rigid_body import Pose
from boxjump.kernels.simd import Constants, Floats, Mask, Row, Table, inlined, select_by_field, where

QUEUE_BITS = 62  # rows that `shorten_queue` takes at a time

set_impulses = select_by_field("two_points", present=rotating.set_impulses, absent=fixed.set_impulses)
prepare = select_by_field("two_points", present=rotating.prepare, absent=fixed.prepare)
over_relax = select_by_field("two_points", present=rotating.over_relax, absent=fixed.over_relax)
# Besides the velocities, it returns the largest change in an impulse: 0 in the lanes that it does not solve.
solve_velocity = select_by_field("two_points", present=rotating.solve_velocity, absent=fixed.solve_velocity)
solve_position = select_by_field("two_points", present=rotating.solve_position, absent=fixed.solve_position)
_get_shared = select_by_field("two_points", present=rotating.get_impulses, absent=fixed.get_impulses)


@inlined
def _share_friction(constraint: Row, physics: Constants, a: Pose, b: Pose, on_ground: bool, chosen: Mask) -> None:
    pass


# Where each point may have its own friction.
split_friction = select_by_field("split", present=rotating.prepare_point_friction, absent=_share_friction)
solve_split_velocity = select_by_field("split", present=rotating.solve_point_friction, absent=solve_velocity)
get_impulses = select_by_field("split", present=rotating.get_point_impulses, absent=_get_shared)


@inlined
def shorten_queue(constraints: Table, kept: int, first: int, stop: int, solving: int) -> int:
    """After the `kept` rows, queue those from `first` to `stop` whose bits are set. Returns how many there then are.

    This is apart from the loop that finds the bits, as a store whose address waits for a vector holds up later loads.
    """
    if kept == first and solving + 1 == 1 << stop - first:
        return stop
    for position in range(first, stop):
        constraints[kept].queued = constraints[position].queued
        kept += solving >> position - first & 1
    return kept


@inlined
def set_limits(constraint: Row, physics: Constants, top: Floats) -> None:
    """Set `tall`, and `tolerance`: the impulse that changes the lighter body's speed by as much as may be left over.

    `top` is the higher centre. A contact converges more slowly by the ratio of its masses, so a small change then says
    that much less.
    """
    own = weights(constraint, physics, False)
    speed = where(top >= own.half_height * (2 * LOW), IMPULSE_TOLERANCE, LOW_IMPULSE_TOLERANCE)
    lighter = max(own.a_linear, own.b_linear)
    constraint.tolerance = speed * min(own.a_linear, own.b_linear) / (lighter * lighter)
    constraint.tall = top >= own.half_height * (2 * TALL)
