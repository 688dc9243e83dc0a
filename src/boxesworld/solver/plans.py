"""Plans: the concrete ways of playing behind every lower bound.

A plan is a number. A negative one, -b, means "go back to box b and take its item". Any other but TAKE_HERE and WAIT is
the place of a record in one array of integers, whose first entry counts the entries in use. Records never change, and
refer only to earlier ones, so a plan keeps the value that it had when it was made.
"""

from boxesworld.solver.compiling import inlined
from boxesworld.solver.problem import Ints

TAKE_HERE, WAIT = 0, 1
FIRST_RECORD = 2
END = 0  # of a route

# Each record starts with its kind:
OPEN = 0  # a closed box to go to; then a plan for each item
PASS = 1  # an open box to go to; a plan from there
SHUTTLE = 2  # an open box to go to and from for ever
LEG = 3  # a box; the next LEG, or END. A chain of these is a route, which is not yet a plan
FOLLOW = 4  # a LEG; a count; that many boxes to fall back on, each with its item. See routes.py


@inlined
def new_record(plans: Ints, kind: int, first: int, size: int) -> int:
    """Append a record of `size` entries, and fill in the first two."""
    record = plans[0]
    plans[0] += size
    plans[record], plans[record + 1] = kind, first
    return record  # type: ignore[no-any-return]


@inlined
def new_link(plans: Ints, kind: int, box: int, then: int) -> int:
    record = new_record(plans, kind, box, 3)
    plans[record + 2] = then
    return record
