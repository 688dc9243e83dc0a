"""A scripted team for each task of the suite, for the default physics. They read `envs.worlds`, so they see everything.

Each is made from the worlds at the reset, and then maps the worlds of every step to actions (E, n). The distances
at which boxes stop and jump in `ledge` and `haul` were tuned by random search.
"""

import numpy as np

from boxjump import Worlds

NOTHING, LEFT, RIGHT, JUMP = range(4)


def push(direction: np.ndarray) -> np.ndarray:
    return np.select([direction < 0, direction > 0], [LEFT, RIGHT], NOTHING)


def steer(worlds: Worlds, x: np.ndarray) -> np.ndarray:
    """Go to `x`, and brake in time to stop there."""
    n = worlds.config.num_boxes
    offset = x - worlds.x[:, :n]
    error = np.sign(offset) * np.minimum(np.sqrt(12 * abs(offset)), 8 * abs(offset)) - worlds.vx[:, :n]
    return push(error * (abs(error) > 0.15))


def gap_ahead(worlds: Worlds, direction: np.ndarray, among: np.ndarray | bool = True) -> np.ndarray:
    """From each agent to the nearest body at its level in that direction."""
    n = worlds.config.num_boxes
    dx = (worlds.x[:, None] - worlds.x[:, :n, None]) * direction[..., None]
    level = abs(worlds.y[:, None] - worlds.y[:, :n, None]) < 0.6
    gaps = dx - (worlds.width[:, None] + worlds.width[:, :n, None]) / 2
    return np.where((dx > 0) & level & (worlds.in_play & among)[:, None], gaps, np.inf).min(axis=2)


def carrying(worlds: Worlds) -> np.ndarray:
    dx, dy = worlds.x[:, None] - worlds.x[..., None], worlds.y[:, None] - worlds.y[..., None]
    return ((abs(dx) < 0.95) & (dy > 0.6) & (dy < 2)).any(axis=2)[:, : worlds.config.num_boxes]


def rank(values: np.ndarray) -> np.ndarray:
    return values.argsort(axis=1).argsort(axis=1)


def build_from_below(worlds: Worlds, site: np.ndarray, team: np.ndarray) -> np.ndarray:
    """Actions for `team` to stack at `site`: the tower jumps, and the nearest other box slides under it."""
    offset, bottom = site - worlds.x, worlds.y - worlds.height / 2
    tower = team & (abs(offset) < np.where(bottom > 0.3, 0.9, 0.4))
    waiting = team & ~tower
    is_next = waiting & (rank(np.where(waiting, abs(offset), np.inf)) == 0)
    reach = np.where(tower, abs(offset) + worlds.width / 2, 0).max(axis=1, keepdims=True) + worlds.width / 2
    underside = np.where(tower, bottom + 0.08 * worlds.vy, np.inf).min(axis=1, keepdims=True)
    enters = is_next & ((underside > worlds.height) | (abs(offset) < reach - 0.1))
    closing = (np.sign(offset) * worlds.vx).clip(0)
    ready = (is_next & (abs(offset) - reach < 0.3 + 0.25 * closing)).any(axis=1, keepdims=True)
    ready &= (worlds.stable | ~tower).all(axis=1, keepdims=True) & (worlds.clock < 335)[:, None]
    actions = steer(worlds, np.where(tower | enters, site, site - np.sign(offset) * (reach + 0.15)))
    actions[waiting & (gap_ahead(worlds, np.sign(offset), waiting) < 0.3 + 0.2 * closing)] = NOTHING
    return np.where(tower & ready, JUMP, actions) * team


def team_middle(worlds: Worlds) -> np.ndarray:
    return (worlds.x * worlds.in_play).sum(axis=1, keepdims=True) / worlds.in_play.sum(axis=1, keepdims=True).clip(1)


def walk_at_goal(task: str, worlds: Worlds) -> np.ndarray:
    goal = team_middle(worlds) if task == "mixed-tower" else worlds.data["goal" if task == "haul" else "middle"]
    return push(goal - worlds.x[:, : worlds.config.num_boxes])


class MixedTowerScript:
    def __init__(self, worlds: Worlds) -> None:
        first = np.where(worlds.present, abs(worlds.x - team_middle(worlds)), np.inf).argmin(axis=1, keepdims=True)
        self.site = np.take_along_axis(worlds.x, first, axis=1)

    def __call__(self, worlds: Worlds) -> np.ndarray:
        return build_from_below(worlds, self.site, worlds.in_play)


class LedgeScript:
    """The first box is the step. At a high ledge the second stands on it, and the third is the step to those two."""

    def __init__(self, worlds: Worlds) -> None:
        left, right, _, self.top = worlds.platforms[:, :1].transpose(2, 0, 1)
        self.side = np.sign(left - worlds.x)
        self.wall = np.where(self.side > 0, left, right)
        self.turn = rank(abs(self.wall - worlds.x))

    def __call__(self, worlds: Worlds) -> np.ndarray:
        gap, speed = (self.wall - worlds.x) * self.side - 0.5, (worlds.vx * self.side).clip(0)
        high, bottom = self.top > 2.87, worlds.y - 0.5
        is_step = (self.turn == 0) | (high & ((self.turn == 2) | ((self.turn == 1) & (bottom > 0.5))))
        above = bottom + 0.1 * worlds.vy.clip(0) > self.top - 0.03
        ahead = gap_ahead(worlds, self.side)
        goal = np.where(above & ~is_step, np.maximum(gap - ahead + 0.04, -6.2), np.maximum(gap - ahead + 0.12, 0.09))
        actions = steer(worlds, self.wall - self.side * (goal + 0.5))
        in_the_way = ~is_step & ~above & (bottom > 0.3) & (worlds.vy < 1.3)
        lead = gap[..., None] - gap[:, None]
        clear = ~((lead > 0) & (lead < 1.4) & in_the_way[:, None]).any(axis=2)
        at_step = (ahead < 0.4 + 0.33 * speed) & (gap < np.where(high & (self.turn > 2), 3.65, 2.2))
        reaches = (bottom + 1.87 > self.top) & (gap < 1.3)
        jumps = ~is_step & ~above & (reaches | (at_step & clear)) & ~carrying(worlds)
        return np.where(jumps & worlds.stable, JUMP, actions)


class HaulScript:
    """The boxes that the crate needs, and mostly one more, line up behind it and push. The others clear the way."""

    def __init__(self, worlds: Worlds) -> None:
        self.side = np.sign(worlds.data["way"])
        self.turn = rank(worlds.x[:, :-1] * self.side)
        mass = (worlds.density * worlds.width * worlds.height)[:, -1:]
        self.pushers = np.ceil(mass / 1.5 + 0.8)

    def __call__(self, worlds: Worlds) -> np.ndarray:
        x, crate = worlds.x[:, :-1], worlds.x[:, -1:]
        behind, to_wall = (crate - x) * self.side - 1, (worlds.platforms[:, :1, :2].mean(axis=2) - x) * self.side
        helps, y = self.turn < self.pushers, worlds.y[:, :-1]
        crossing = helps & (behind < 0.3)
        room = np.minimum((self.pushers - self.turn) * 1.27, behind - to_wall - 0.9).clip(0.55)
        lines_up = (helps & (behind < 0.15)).any(axis=1, keepdims=True) & (to_wall < 0) | crossing
        actions = np.where(lines_up, steer(worlds, crate - self.side * (1 + room)), push(self.side))
        speed = abs(worlds.vx[:, :-1])
        at_crate = (behind < -2) & (-behind - 2.5 < 0.34 + 0.42 * speed)
        at_wall = (to_wall > 0) & (to_wall - 0.8 < 0.37 + 0.4 * speed)
        on_top = crossing & (y > 1) & (behind > -1.2) & (gap_ahead(worlds, -self.side * np.ones_like(x)) < 0.3)
        actions = np.where((at_crate | at_wall | on_top) & worlds.stable[:, :-1], JUMP, actions)
        way_out = worlds.data["goal"] + self.side * (1.6 + 1.05 * (self.turn - self.pushers))
        left = (worlds.data["goal"] - crate) * self.side - worlds.vx[:, -1:] ** 2 / 8
        return np.where(helps, actions, steer(worlds, way_out.clip(0.6, 29.4))) * (left > 0.03)


class ShapeScript:
    """Build each column from below, with room between them. Then the columns hop into place."""

    def __init__(self, worlds: Worlds) -> None:
        cell_x, cell_y = worlds.data["cell_x"], worlds.data["cell_y"]
        self.x = np.take_along_axis(np.sort(cell_x, axis=1), rank(worlds.x), axis=1)
        tallest = np.take_along_axis(cell_x, cell_y.argmax(axis=1, keepdims=True), axis=1)
        self.site = np.where(worlds.data["outline"][:, -1:] == 1, self.x, tallest + 2.9 * (self.x - tallest))
        self.column = np.rint(self.x - self.x.min(axis=1, keepdims=True))
        self.built = np.zeros((len(cell_x), 1), bool)

    def __call__(self, worlds: Worlds) -> np.ndarray:
        stacked = ((abs(self.site - worlds.x) < 0.4) & worlds.stable).all(axis=1, keepdims=True)
        self.built |= stacked | (worlds.clock >= 335)[:, None]
        actions = np.where(self.built, steer(worlds, self.x), NOTHING)
        for column in np.unique(self.column):
            team = self.column == column
            astray = (team & (abs(self.x - worlds.x) > 0.22)).any(axis=1, keepdims=True)
            ready = (worlds.stable | ~team).all(axis=1, keepdims=True) & (worlds.clock < 338)[:, None]
            hops = self.built & astray & ready & (team.sum(axis=1, keepdims=True) > 1)
            actions[team & hops] = JUMP
            actions += build_from_below(worlds, self.site, team & ~self.built)
        return actions


SCRIPTS = {"mixed-tower": MixedTowerScript, "ledge": LedgeScript, "haul": HaulScript, "shape": ShapeScript}
