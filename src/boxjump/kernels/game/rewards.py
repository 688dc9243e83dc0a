"""What a substep pays, and whether it ends the episode. Sums are kept in float64."""

from boxjump.kernels.game.tower import mark_tower
from boxjump.kernels.simd import (
    Constants,
    Doubles,
    Ints,
    Mask,
    Row,
    Table,
    doubles,
    inlined,
    ints,
    kernel,
    where,
)
from boxjump.kernels.state import FLOOR_ID

NOBODY = FLOOR_ID  # above every box's id


@inlined
def height_of(rules: Constants, box: Row) -> Doubles:
    """In boxes."""
    if rules.screen_frame:  # to the original's last bit, which a multiplication can miss
        return (doubles(box.y) + doubles(box.y_remainder) - rules.zero_y) / rules.box_height
    return (doubles(box.y) - rules.zero_y) * (1 / rules.box_height)


@inlined
def _has_fallen(rules: Constants, box: Row) -> Mask:
    return ~box.in_play | (box.y < rules.fall_y) | (box.x < rules.fall_left) | (box.x > rules.fall_right)


@inlined
def _dense_reward(rules: Constants, world: Row, height: Doubles) -> Doubles:
    reward = rules.dense_scale / doubles(world.horizon)
    for _ in range(rules.power):
        reward *= height
    return min(reward, rules.dense_cap)


@inlined
def _bearing_own_fall(rules: Constants, world: Row, box: Row, earned: Doubles, ended_by: Ints) -> Doubles:
    """A fallen box's penalty replaces its reward. Agents are paid in order, up to one whose fall ends the episode."""
    earned = where(_has_fallen(rules, box), -rules.penalty_fall / (doubles(world.horizon) * rules.substeps), earned)
    return where(box.id == ended_by, rules.penalty_fall_termination, where(box.id > ended_by, 0, earned))


@kernel
def pay(rules: Constants, world: Row, boxes: Table, notes: Table) -> None:
    """Raise the best height, add to each box's reward, and stop the worlds whose episode terminates."""
    highest, stable_highest = doubles(rules.least_height), doubles(0)
    ended_by = ints(NOBODY)
    for rank in range(rules.num_boxes):
        box = boxes[rank]
        height = height_of(rules, box)
        highest = where(box.in_play, max(highest, height), highest)
        if rules.stable_only:
            stable_highest = where(box.stable, max(stable_highest, height), stable_highest)
        if rules.termination_on_fall:
            ended_by = where(_has_fallen(rules, box), min(ended_by, box.id), ended_by)

    playing, old_best = world.playing, world.best_height
    greatest = stable_highest if rules.stable_only else highest
    best = max(old_best, greatest if rules.rewards_rise else highest)
    world.best_height = where(playing, best, old_best)
    reached, lost = best >= rules.termination_max_height, ended_by != NOBODY
    world.playing = playing & ~(reached | lost)

    shared = (best - old_best) * rules.rise_scale if rules.rewards_rise else _dense_reward(rules, world, greatest)
    bonus = where(reached, rules.termination_reward_coef, doubles(1))
    penalty = where(lost & rules.shared_fall_penalty, rules.penalty_fall_termination, doubles(0))
    paying = playing & (world.clock < world.horizon)
    if rules.reward_only_biggest_tower:
        mark_tower(rules, boxes, notes)
    for rank in range(rules.num_boxes):
        box, earned = boxes[rank], shared
        if rules.own_height:
            height = max(height_of(rules, box), rules.least_own_height)
            earned = where(box.stable if rules.stable_only else box.in_play, _dense_reward(rules, world, height), 0)
        if not rules.shared_fall_penalty:
            earned = _bearing_own_fall(rules, world, box, earned, ended_by)
        if rules.reward_only_biggest_tower:
            earned = where(notes[rank].paid, earned, 0)
        box.reward = where(paying, box.reward + earned * bonus + penalty, box.reward)


@inlined
def fall_cost(rules: Constants, world: Row, boxes: Table) -> Doubles:
    """What the boxes that are out of play cost every agent in this step."""
    fallen = ints(0)
    for rank in range(rules.num_boxes if rules.penalty_fall else 0):
        fallen += ints(~boxes[rank].in_play)
    return where(world.stepping, doubles(fallen) * rules.penalty_fall / doubles(world.horizon), 0)
