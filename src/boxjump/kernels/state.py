"""Everything that a batch of worlds remembers from one step to the next.

Worlds are stored in blocks of `LANES`, a world to a lane. Within a world the boxes are kept sorted by x: a box's place
in that order is its *rank*, and `id` says whose box it is. Lengths are metres, y points up from the floor's surface,
and angles are anticlockwise.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxjump.kernels.simd import DOUBLES, FLAGS, FLOATS, INTS, LANES, WORDS, allocate, layout

FLOOR_ID = 0x7FFF  # stands for the floor wherever a box's id could

BOX = layout(
    id=INTS,
    x=FLOATS,
    y=FLOATS,
    y_remainder=FLOATS,  # what y loses to rounding when Box2D works in another frame; otherwise 0
    angle=FLOATS,  # radians, within half a turn of 0
    cos=FLOATS,  # of the angle
    sin=FLOATS,
    vx=FLOATS,  # m/s
    vy=FLOATS,
    spin=FLOATS,  # rad/s
    remembered=INTS,  # how many of its MEMORY slots are in use
    calm=INTS,  # substeps in a row at low vertical speed, up to the number that stability asks for
    support=INTS,  # id of what it last stood on
    reward=DOUBLES,  # earned so far in this step
    in_play=FLAGS,
    stable=FLAGS,
)

# A contact's impulses in the last substep, from which the solver starts in the next. A box remembers its contacts with
# the floor and with boxes of higher rank; slot s of rank r is row s * num_boxes + r. A contact beyond the last slot is
# still solved, but from zero.
MEMORY_SLOTS = 6
MEMORY = layout(
    key=INTS,  # the other's id, then a byte for each point that says which corner touches which face
    normal1=FLOATS,
    normal2=FLOATS,
    tangent=FLOATS,
)

WORLD = layout(
    random_high=WORDS,  # the state and increment of a PCG64 generator
    random_low=WORDS,
    increment_high=WORDS,
    increment_low=WORDS,
    best_height=DOUBLES,
    earlier_best=DOUBLES,  # as it was when the last step began
    clock=INTS,  # steps taken in this episode
    horizon=INTS,  # this episode's max_timestep
    playing=FLAGS,  # an episode is under way
    over=FLAGS,  # an episode has ended, and the next has not begun
    stepping=FLAGS,  # it was playing when the current step began
    restart=FLAGS,  # a new episode begins before the next observation
)

Fields = dict[str, NDArray[Any]]


class State:
    """The tables of `num_worlds` worlds. Spare lanes in the last block hold worlds that never play."""

    def __init__(self, num_worlds: int, num_boxes: int) -> None:
        self.num_worlds = num_worlds
        self.num_blocks = -(-num_worlds // LANES)
        self.worlds = allocate(WORLD, self.num_blocks)
        self.boxes = allocate(BOX, self.num_blocks, num_boxes)
        self.memory = allocate(MEMORY, self.num_blocks, MEMORY_SLOTS * num_boxes)

    @staticmethod
    def bytes_per_block(num_boxes: int) -> int:
        return WORLD.itemsize + num_boxes * (BOX.itemsize + MEMORY_SLOTS * MEMORY.itemsize)

    def world_field(self, name: str) -> NDArray[Any]:
        """A copy of one field of every world."""
        return self.worlds[name].flatten()[: self.num_worlds]

    def world_value(self, world: int, name: str) -> Any:
        return self.worlds[name][divmod(world, LANES)].item()

    def set_world_field(self, name: str, worlds: NDArray[np.intp], values: Any) -> None:
        self.worlds[name][np.divmod(worlds, LANES)] = values

    def box_fields(self, world: int, *names: str) -> list[NDArray[Any]]:
        """Copies of fields of one world's boxes, in the agents' order."""
        block, lane = divmod(world, LANES)
        ranks = self.ranks(world)
        return [self.boxes[name][block, ranks, lane] for name in names]

    def set_box_fields(self, world: int, **fields: Any) -> None:
        """Overwrite fields of one world's boxes, given in the agents' order."""
        block, lane = divmod(world, LANES)
        ranks = self.ranks(world)
        for name, values in fields.items():
            self.boxes[name][block, ranks, lane] = values

    def ranks(self, world: int) -> NDArray[np.intp]:
        block, lane = divmod(world, LANES)
        return self.boxes["id"][block, :, lane].argsort()

    def save(self, worlds: NDArray[np.intp]) -> Fields:
        """Every field of these worlds, world first: the same whatever the CPU's number of lanes."""
        blocks, lanes = np.divmod(worlds, LANES)
        return {name: field[blocks, ..., lanes] for name, field in self._fields().items()}

    def load(self, saved: Fields) -> None:
        """Overwrite every world with what `save` gave for as many worlds, or for one."""
        blocks, lanes = np.divmod(np.arange(self.num_worlds), LANES)
        for name, field in self._fields().items():
            field[blocks, ..., lanes] = saved[name]

    def _fields(self) -> Fields:
        tables = {"world": self.worlds, "box": self.boxes, "memory": self.memory}
        return {f"{title}.{name}": rows[name] for title, rows in tables.items() for name in rows.dtype.names or ()}
