"""Each substep's rewards, and whether it ends the episode. Sums are kept in float64."""

from boxjump.kernels.simd import (
    Constants,
    Doubles,
    Ints,
    Mask,
    Row,
    Table,
    any_lane,
    doubles,
    floats,
    inlined,
    ints,
    kernel,
    mask,
    where,
)
from boxjump.kernels.state import FLOOR_ID

NO_BOX = FLOOR_ID  # above every box's id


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
def _with_own_fall_penalty(rules: Constants, world: Row, box: Row, reward: Doubles, ended_by: Ints) -> Doubles:
    """A fallen box's penalty replaces its reward. Agents after one whose fall ends the episode get nothing."""
    reward = where(_has_fallen(rules, box), -rules.penalty_fall / (doubles(world.horizon) * rules.substeps), reward)
    return where(box.id == ended_by, rules.penalty_fall_termination, where(box.id > ended_by, 0, reward))


@kernel
def accumulate_rewards(rules: Constants, world: Row, boxes: Table, scratch: Table) -> None:
    """Raise the best height, add to each box's reward, and stop the worlds whose episode terminates."""
    highest, stable_highest = doubles(rules.least_height), doubles(0)
    ended_by = ints(NO_BOX)
    for rank in range(rules.num_boxes):
        box = boxes[rank]
        height = height_of(rules, box)
        highest = where(box.in_play, max(highest, height), highest)
        if rules.stable_only:
            stable_highest = where(box.stable, max(stable_highest, height), stable_highest)
        if rules.termination_on_fall:
            ended_by = where(_has_fallen(rules, box), min(ended_by, box.id), ended_by)

    active, old_best = world.active, world.best_height
    greatest = stable_highest if rules.stable_only else highest
    best = max(old_best, greatest if rules.rewards_rise else highest)
    world.best_height = where(active, best, old_best)
    reached, lost = best >= rules.termination_max_height, ended_by != NO_BOX
    world.active = active & ~(reached | lost)

    shared = (best - old_best) * rules.rise_scale if rules.rewards_rise else _dense_reward(rules, world, greatest)
    bonus = where(reached, rules.termination_reward_coef, doubles(1))
    penalty = where(lost & rules.shared_fall_penalty, rules.penalty_fall_termination, doubles(0))
    rewarded = active & (world.clock < world.horizon)
    if rules.reward_only_biggest_tower:
        _mark_tower(rules, boxes, scratch)
    for rank in range(rules.num_boxes):
        box, reward = boxes[rank], shared
        if rules.own_height:
            height = max(height_of(rules, box), rules.least_own_height)
            reward = where(box.stable if rules.stable_only else box.in_play, _dense_reward(rules, world, height), 0)
        if not rules.shared_fall_penalty:
            reward = _with_own_fall_penalty(rules, world, box, reward, ended_by)
        if rules.reward_only_biggest_tower:
            reward = where(scratch[rank].in_tower, reward, 0)
        box.reward = where(rewarded, box.reward + reward * bonus + penalty, box.reward)


@inlined
def fall_penalty(rules: Constants, world: Row, boxes: Table) -> Doubles:
    """What the boxes that are out of play cost every agent in this step."""
    fallen = ints(0)
    for rank in range(rules.num_boxes if rules.penalty_fall else 0):
        fallen += ints(~boxes[rank].in_play)
    return where(world.was_active, doubles(fallen) * rules.penalty_fall / doubles(world.horizon), 0)


@kernel
def update_supports(rules: Constants, physics: Constants, world: Row, boxes: Table) -> None:
    """Record what each of the sorted boxes stands on, rotation ignored. One in the air keeps its last support."""
    for rank in range(rules.num_boxes):
        box = boxes[rank]
        on_floor = abs(box.y - physics.half_height) <= rules.support_y
        support, least = where(on_floor, FLOOR_ID, box.support), floats(rules.support_y)
        found = mask(False)
        for direction in range(-1, 2, 2):
            for other_rank in range(rank + direction, -1 if direction < 0 else rules.num_boxes, direction):
                other = boxes[other_rank]
                near = box.in_play & (abs(other.x - box.x) <= rules.support_x)
                if not any_lane(near):
                    break
                gap = abs(box.y - other.y - 2 * physics.half_height)
                closer = (gap < least) | ((gap == least) & (~found | (other.id < support)))
                closer &= near & other.in_play & (other.y < box.y)
                support, least = where(closer, other.id, support), where(closer, gap, least)
                found |= closer
        box.support = where(world.was_active & box.in_play, support, box.support)


@kernel
def _mark_tower(rules: Constants, boxes: Table, scratch: Table) -> None:
    """Set `in_tower`, for `reward_only_biggest_tower`: on the highest box, and the chain of its supports.

    Of equally high boxes, the first agent's is the top.
    """
    wanted, top = ints(FLOOR_ID), floats(-1e30)
    for rank in range(rules.num_boxes):
        box = boxes[rank]
        scratch[rank].in_tower = mask(False)
        higher = box.in_play & (box.y > rules.tower_y) & ((box.y > top) | ((box.y == top) & (box.id < wanted)))
        wanted, top = where(higher, box.id, wanted), where(higher, box.y, top)
    while any_lane(wanted != FLOOR_ID):
        below = ints(FLOOR_ID)
        for rank in range(rules.num_boxes):
            reached = (boxes[rank].id == wanted) & ~scratch[rank].in_tower  # old supports can form a loop
            scratch[rank].in_tower |= reached
            below = where(reached, boxes[rank].support, below)
        wanted = below
