"""Which boxes are still in play, and which of those may jump."""

from boxjump.kernels.game.constants import REST_SPEED, REST_SUBSTEPS, SUPPORT_NORMAL_Y
from boxjump.kernels.simd import Constants, Row, Table, any_lane, kernel, mask, where


@kernel
def judge_boxes(rules: Constants, world: Row, boxes: Table, notes: Table, contacts: Table, count: int) -> None:
    """Update `in_play`, `calm` and `stable`, given the last substep's contacts, the floor's first."""
    for rank in range(rules.num_boxes):
        notes[rank].held = mask(not rules.stable_needs_support)
    spreading = rules.stable_needs_support
    while spreading:  # from the floor up, until no further box is found to be held
        newly_held = mask(False)
        for index in range(count):
            contact = contacts[index]
            a, b = notes[contact.a], notes[contact.b]
            holds_b = contact.touching & (contact.ny >= SUPPORT_NORMAL_Y)
            if contact.a == contact.b:
                b.held |= holds_b
                continue
            holds_a = contact.touching & (contact.ny <= -SUPPORT_NORMAL_Y)
            rising = (holds_b & a.held & ~b.held) | (holds_a & b.held & ~a.held)
            a.held |= rising
            b.held |= rising
            newly_held |= rising
        spreading = any_lane(newly_held)

    playing = world.playing
    for rank in range(rules.num_boxes):
        box = boxes[rank]
        box.in_play &= box.y >= rules.removal_y
        box.calm = where(playing, where(abs(box.vy) < REST_SPEED, min(box.calm + 1, REST_SUBSTEPS), 0), box.calm)
        box.stable = where(playing, box.in_play & notes[rank].held & (box.calm == REST_SUBSTEPS), box.stable)
