"""The original's four sensors: the distance to the nearest centre in a band, however far, with rotation ignored."""

from boxjump.kernels.game.observation_layout import VERTICAL_UNIT
from boxjump.kernels.game.sensors import NO_HIT
from boxjump.kernels.simd import Constants, Floats, Row, Table, any_lane, floats, inlined, kernel, where


@kernel
def find_centres(rules: Constants, boxes: Table, notes: Table) -> None:
    """Set `left`, `right`, `up` and `down` for sorted boxes."""
    for rank in range(rules.num_boxes):
        box, note = boxes[rank], notes[rank]
        up = down = floats(NO_HIT)
        for direction in range(-1, 2, 2):
            beside = floats(NO_HIT)
            for other_rank in range(rank + direction, -1 if direction < 0 else rules.num_boxes, direction):
                other = boxes[other_rank]
                dx, dy = abs(other.x - box.x), other.y - box.y
                aligned = dx < rules.band_x
                if not any_lane(box.in_play & (aligned | (beside == NO_HIT))):
                    break
                beside = where((abs(dy) < rules.band_y) & (dx > 0), min(beside, dx), beside)
                up = where(aligned & (dy > 0), min(up, dy), up)
                down = where(aligned & (dy < 0), min(down, -dy), down)
            if direction < 0:
                note.left = beside
            else:
                note.right = beside
        note.up, note.down = up, down


@inlined
def centre_readings(rules: Constants, box: Row, note: Row) -> tuple[Floats, Floats, Floats, Floats]:
    """With no box below, the last reads the distance to the floor's level."""
    return (
        where(note.left < NO_HIT, note.left / rules.arena_width, 1),
        where(note.right < NO_HIT, note.right / rules.arena_width, 1),
        where(note.up < NO_HIT, note.up / VERTICAL_UNIT, 1),
        where(note.down < NO_HIT, note.down, box.y) / VERTICAL_UNIT,
    )
