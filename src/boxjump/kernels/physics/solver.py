"""The contact solver, by sequential impulses: it sweeps a tile's constraints until each island of boxes has converged.

A row whose lanes have all converged leaves the queue.
"""

from boxjump.kernels.physics import in_place, island_set
from boxjump.kernels.physics.compaction import convergence, states
from boxjump.kernels.physics.constants import (
    CHECKS,
    MAX_DELAY,
    PILE_ITERATIONS,
    PILE_PLAIN_ITERATIONS,
    PILE_RELAXATION,
    POSITION_ITERATIONS,
    SLOP,
    TALL_VELOCITY_ITERATIONS,
    VELOCITY_ITERATIONS,
)
from boxjump.kernels.physics.constraint import over_relax, solve_position, solve_split_velocity
from boxjump.kernels.physics.islands import TILE_RANKS, Tile
from boxjump.kernels.physics.properties import platform_rows
from boxjump.kernels.physics.rigid_body import rotates
from boxjump.kernels.physics.warm_start import is_crowded, prefetch_impulses
from boxjump.kernels.physics.workspace import Block
from boxjump.kernels.simd import (
    Ints,
    Mask,
    Row,
    floats,
    inlined,
    ints,
    kernel,
    mask,
    prefetch_row,
    row_at,
    select_by_field,
    where,
)

_constraints_of = select_by_field("origin", present=states.constraints_of, absent=in_place.constraints_of)
_read_velocities = select_by_field("origin", present=states.read_velocities, absent=in_place.read_velocities)
_write_velocities = select_by_field("origin", present=states.write_velocities, absent=in_place.write_velocities)
_read_poses = select_by_field("origin", present=states.read_poses, absent=in_place.read_poses)
_write_poses = select_by_field("origin", present=states.write_poses, absent=in_place.write_poses)
_mark_unconverged = select_by_field("origin", present=convergence.mark_unconverged, absent=island_set.mark_unconverged)
_drop_converged = select_by_field("origin", present=convergence.drop_converged, absent=island_set.drop_converged)

_RATE = 0.2  # the share of an overlap removed at each position iteration; faster would overshoot in a pile
_OVERLAP = 3 * SLOP  # m that may remain


@inlined
def _delayed_lanes(constraint: Row, iteration: int, delayed: bool) -> Mask:
    """A contact starts up to MAX_DELAY sweeps before iteration 0, and pauses as long before the ordinary limit."""
    if not delayed:
        return constraint.solving
    started = constraint.delay <= iteration + MAX_DELAY
    paused = (constraint.delay <= iteration + MAX_DELAY - VELOCITY_ITERATIONS) & mask(iteration < VELOCITY_ITERATIONS)
    return constraint.solving & started & ~paused


@inlined
def _all_lanes(constraint: Row, iteration: int, delayed: bool) -> Mask:
    return constraint.solving


_lanes_in_sweep = select_by_field("delay", present=_delayed_lanes, absent=_all_lanes)


@inlined
def _prefetch_next_tile(block: Block, tile: Tile, sweep: int) -> None:
    """The solver waits on arithmetic, so it has time to fetch the next tile's state: a rank or two at each sweep."""
    first = tile.stop + platform_rows(block.boxes[0]) * (tile.stop == block.physics.num_bodies)
    each = 1 if is_crowded(tile) else 2  # a crowd has more sweeps, and more to fetch
    for offset in range(each * sweep, min(each * sweep + each, TILE_RANKS)):
        prefetch_row(block.boxes[first + offset])
        prefetch_impulses(block, tile, offset)


@inlined
def _solve_velocity(constraint: Row, block: Block, on_ground: bool, lanes: Mask, checking: bool) -> Ints:
    """If `checking`, mark the islands that have not converged. `_drop_converged` takes the union of the results."""
    a, b = _read_velocities(constraint, block, on_ground)
    moved, change = solve_split_velocity(constraint, block.physics, a, b, on_ground, lanes)
    _write_velocities(constraint, block, on_ground, moved)
    return _mark_unconverged(constraint, block, change > constraint.tolerance) if checking else ints(0)


@inlined
def _sweep(block: Block, queued: int, iteration: int, delayed: bool, checking: bool) -> Ints:
    """One velocity iteration. The ground's rows come first, and a constant gives them shorter code of their own."""
    constraints, position, marks = _constraints_of(block.constraints[0], block), 0, ints(0)
    c = row_at(constraints, constraints[0].queued)
    while position < queued and c.on_ground:
        following = row_at(constraints, constraints[position + 1].queued)  # early, or its loads would wait for stores
        marks |= _solve_velocity(c, block, True, _lanes_in_sweep(c, iteration, delayed), checking)
        c, position = following, position + 1
    for after in range(position + 1, queued + 1):
        following = row_at(constraints, constraints[after].queued)
        marks |= _solve_velocity(c, block, False, _lanes_in_sweep(c, iteration, delayed), checking)
        c = following
    return marks


@kernel
def solve_velocities(block: Block, tile: Tile, queued: int, delayed: bool) -> None:
    """Change the boxes' velocities so that the queued contacts stop closing, and friction acts."""
    constraints = _constraints_of(block.constraints[0], block)
    for iteration in range(-MAX_DELAY * delayed, TALL_VELOCITY_ITERATIONS):
        if iteration == PILE_PLAIN_ITERATIONS:
            for position in range(queued):
                c = row_at(constraints, constraints[position].queued)
                over_relax(c, where(c.in_pile, PILE_RELAXATION, 1.0))
        if iteration in (PILE_ITERATIONS, VELOCITY_ITERATIONS):
            going_on = ints(0)
            for position in range(queued):
                c = row_at(constraints, constraints[position].queued)
                lanes = c.solving & (c.tall | ~c.in_pile & mask(iteration < VELOCITY_ITERATIONS))
                going_on |= _mark_unconverged(c, block, lanes)
            queued = _drop_converged(constraints[0], block, tile, queued, going_on)
        if queued == 0:
            break
        checking = iteration > 0 and CHECKS >> iteration & 1 != 0
        if checking or rotates(constraints[0]):
            marks = _sweep(block, queued, iteration, delayed, checking)
        else:  # a fixed contact takes so few instructions that skipping the check inside the loop would show
            marks = _sweep(block, queued, iteration, delayed, False)
        _prefetch_next_tile(block, tile, iteration)
        if checking:
            queued = _drop_converged(constraints[0], block, tile, queued, marks)


@inlined
def _solve_position(c: Row, block: Block, on_ground: bool, iteration: int) -> Ints:
    rate, going_on = floats(_RATE), c.solving
    if iteration >= PILE_PLAIN_ITERATIONS:
        rate = where(c.in_pile, 2 * _RATE, _RATE)
        going_on &= ~(c.in_pile & mask(iteration + 1 >= PILE_ITERATIONS))
    a, b = _read_poses(c, block, on_ground)
    a, b, gap = solve_position(c, block.physics, a, b, on_ground, c.solving, rate)
    _write_poses(c, block, on_ground, a, b)
    return _mark_unconverged(c, block, going_on & (gap < -_OVERLAP))


@kernel
def solve_positions(block: Block, tile: Tile, queued: int) -> None:
    """Push overlapping boxes apart, without changing their velocities."""
    constraints = _constraints_of(block.constraints[0], block)
    for iteration in range(POSITION_ITERATIONS):
        marks, c = ints(0), row_at(constraints, constraints[0].queued)
        for after in range(1, queued + 1):
            following = row_at(constraints, constraints[after].queued)
            if c.on_ground:
                marks |= _solve_position(c, block, True, iteration)
            else:
                marks |= _solve_position(c, block, False, iteration)
            c = following
        queued = _drop_converged(constraints[0], block, tile, queued, marks)
        if queued == 0:
            break
