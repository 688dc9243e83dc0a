"""Each substep's rewards, and whether it ends the episode. Sums are kept in float64."""

from boxjump.kernels.game.roles import role
from boxjump.kernels.physics.properties import platform_rows, properties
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
    rest_y = role(box, rules).rest_y
    if rules.screen_frame:  # to the original's last bit, which a multiplication can miss
        return (doubles(box.y) + doubles(box.y_remainder) - rest_y) / rules.box_height
    return (doubles(box.y) - rest_y) * (1 / rules.box_height)


@inlined
def _has_fallen(rules: Constants, box: Row) -> Mask:
    fallen = ~box.in_play | (box.y < rules.fall_y) | (box.x < rules.fall_left) | (box.x > rules.fall_right)
    return fallen & role(box, rules).is_agent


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
    for rank in range(rules.num_bodies):
        box = boxes[rank]
        height, is_agent = height_of(rules, box), role(box, rules).is_agent
        highest = where(box.in_play & is_agent, max(highest, height), highest)
        if rules.stable_only:
            stable_highest = where(box.stable & is_agent, max(stable_highest, height), stable_highest)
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
    for rank in range(rules.num_bodies):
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
    for rank in range(rules.num_bodies if rules.penalty_fall else 0):
        fallen += ints(~boxes[rank].in_play & role(boxes[rank], rules).is_agent)
    return where(world.was_active, doubles(fallen) * rules.penalty_fall / doubles(world.horizon), 0)


@inlined
def count_absent(rules: Constants, boxes: Table) -> Ints:
    absent = ints(0)
    for rank in range(rules.num_bodies):
        own = role(boxes[rank], rules)
        absent += ints(own.has_index & ~own.is_agent)
    return absent


@inlined
def _is_on_ground(rules: Constants, physics: Constants, boxes: Table, box: Row) -> Mask:
    own = properties(box, physics)
    found = abs(box.y - own.half_height) <= rules.support_y
    for index in range(platform_rows(box)):
        platform = boxes[rules.num_bodies + index]
        size = properties(platform, physics)
        level = abs(box.y - own.half_height - platform.y - size.half_height) <= rules.support_y
        found |= platform.in_play & level & (abs(box.x - platform.x) < own.half_width + size.half_width)
    return found


@kernel
def update_supports(rules: Constants, physics: Constants, world: Row, boxes: Table) -> None:
    """Record what each of the sorted boxes stands on, rotation ignored. One in the air keeps its last support."""
    for rank in range(rules.num_bodies):
        box = boxes[rank]
        own = properties(box, physics)
        support, least = (
            where(_is_on_ground(rules, physics, boxes, box), FLOOR_ID, box.support),
            floats(rules.support_y),
        )
        reach = rules.support_x + (own.half_width - physics.half_width)
        found = mask(False)
        for direction in range(-1, 2, 2):
            for other_rank in range(rank + direction, -1 if direction < 0 else rules.num_bodies, direction):
                other = boxes[other_rank]
                size, dx = properties(other, physics), abs(other.x - box.x)
                if not any_lane(box.in_play & (dx <= reach + (own.greatest_half_width - physics.half_width))):
                    break
                near = box.in_play & (dx <= reach + (size.half_width - physics.half_width))
                gap = abs(box.y - other.y - (own.half_height + size.half_height))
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
    for rank in range(rules.num_bodies):
        box = boxes[rank]
        scratch[rank].in_tower = mask(False)
        higher = box.in_play & (box.y > rules.tower_y) & ((box.y > top) | ((box.y == top) & (box.id < wanted)))
        higher &= role(box, rules).is_agent
        wanted, top = where(higher, box.id, wanted), where(higher, box.y, top)
    while any_lane(wanted != FLOOR_ID):
        below = ints(FLOOR_ID)
        for rank in range(rules.num_bodies):
            reached = (boxes[rank].id == wanted) & ~scratch[rank].in_tower  # old supports can form a loop
            scratch[rank].in_tower |= reached
            below = where(reached, boxes[rank].support, below)
        wanted = below
