"""What a substep pays, and whether it ends the episode. Sums are kept in float64."""

from boxjump.game.tower import mark_tower
from boxjump.lanes import Constants, Doubles, Floats, Row, Table, doubles, floats, inlined, ints, kernel, where


@inlined
def height_at(rules: Constants, y: Floats) -> Doubles:
    """The height, in boxes, of a box whose centre is at y."""
    return (doubles(y) - rules.resting_y) * (1 / rules.box_height)


@inlined
def _dense_reward(rules: Constants, world: Row, height: Doubles) -> Doubles:
    reward = rules.scale / (doubles(world.horizon) * rules.substeps)
    for _ in range(rules.power):
        reward *= height
    return reward


@kernel
def pay(rules: Constants, world: Row, boxes: Table, notes: Table) -> None:
    """Raise the best height, add to each box's reward, and stop the worlds whose episode terminates."""
    top = stable_top = floats(rules.resting_y)
    fallen = ints(0)
    for rank in range(rules.num_boxes):
        box = boxes[rank]
        top = where(box.in_play, max(top, box.y), top)
        stable_top = where(box.stable, max(stable_top, box.y), stable_top)
        fallen += ints(~box.in_play)

    playing, old_best = world.playing, world.best_height
    greatest = height_at(rules, stable_top if rules.stable_only else top)
    best = max(old_best, greatest if rules.pays_rise else height_at(rules, top))
    world.best_height = where(playing, best, old_best)
    reached, lost = best >= rules.termination_max_height, (fallen > 0) & rules.termination_on_fall
    world.playing = playing & ~(reached | lost)

    shared = best - old_best if rules.pays_rise else _dense_reward(rules, world, greatest)
    bonus = where(reached, rules.termination_reward_coef, doubles(1))
    penalty = where(lost, rules.penalty_fall_termination, doubles(0))
    if rules.reward_only_biggest_tower:
        mark_tower(rules, boxes, notes)
    for rank in range(rules.num_boxes):
        box, earned = boxes[rank], shared
        if rules.own_height:
            counts = box.stable if rules.stable_only else box.in_play
            earned = where(counts, _dense_reward(rules, world, max(height_at(rules, box.y), 0)), 0)
        if rules.reward_only_biggest_tower:
            earned = where(notes[rank].paid, earned, 0)
        box.reward = where(playing, box.reward + earned * bonus + penalty, box.reward)


@inlined
def fall_cost(rules: Constants, world: Row, boxes: Table) -> Doubles:
    """What the fallen boxes cost every agent in this step."""
    fallen = ints(0)
    for rank in range(rules.num_boxes):
        fallen += ints(~boxes[rank].in_play)
    return where(world.stepping, doubles(fallen) * rules.penalty_fall / doubles(world.horizon), 0)
