"""Ready-made worlds: the standard example, and two seeded families of any size."""

import math

import numpy as np

from _boxcommon.checks import check_whole
from boxesworld._model.description import MAX_BOXES
from boxesworld._model.formatting import short_repr
from boxesworld.world import BoxWorld

_FRUIT = ("lemon", "strawberry", "kiwi", "pineapple")
_STANDARD_REWARDS = (-40, 5, 15, 40)
_HARD_REWARDS = (-40, 15, 40, 100)
_SPACING = 4  # the square's side is this times the root of the number of boxes, so every size is equally crowded


def standard_example() -> BoxWorld:
    """Three boxes and four fruits. Its optimal value is 14.613171."""
    items = ("🍋", "🍓", "🥝", "🍍")
    return BoxWorld(
        name="standard example",
        items=items,
        rewards=dict(zip(items, _STANDARD_REWARDS, strict=True)),
        boxes=[(1, 5), (5, 5), (5, 1)],
        spawn=(1, 1),
    )


def generate_world(num_boxes: int, family: str = "easy", seed: int = 0) -> BoxWorld:
    """Boxes at random in a square, with the spawn at a corner. One seed gives both families the same positions.

    In the "easy" family every item is equally likely. In the "hard" one the best item is rare and the discount is
    mild, so searches are long and going back matters.
    """
    num_boxes = check_whole("num_boxes", num_boxes, 1, MAX_BOXES)
    if family not in ("easy", "hard"):
        raise ValueError(f'family={short_repr(family)} is unknown; use "easy" or "hard".')
    rng = np.random.default_rng([check_whole("seed", seed, 0), num_boxes])
    hard = family == "hard"
    boxes = _scatter(num_boxes, rng)
    return BoxWorld(
        name=f"{family}-{num_boxes}, seed {seed}",
        items=_FRUIT,
        rewards=dict(zip(_FRUIT, _HARD_REWARDS if hard else _STANDARD_REWARDS, strict=True)),
        boxes=boxes,
        spawn=(0, 0),
        discount=0.99 if hard else 0.95,
        priors=_hard_priors(num_boxes, rng) if hard else None,
    )


def _scatter(num_boxes: int, rng: np.random.Generator) -> list[tuple[float, float]]:
    taken = {(0.0, 0.0): None}  # ordered, unlike a set; rounding can put two draws in one place, or on the spawn
    while missing := num_boxes + 1 - len(taken):
        draws = rng.uniform(0, _SPACING * math.sqrt(num_boxes), (missing, 2)).round(2)
        taken |= dict.fromkeys((x, y) for x, y in draws.tolist())
    return list(taken)[1:]


def _hard_priors(num_boxes: int, rng: np.random.Generator) -> list[dict[str, float]]:
    strawberry = np.full(num_boxes, 0.3)
    kiwi = rng.uniform(0.1, 0.2, num_boxes).round(3)
    pineapple = rng.uniform(0.05, 0.1, num_boxes).round(3)
    lemon = (1 - strawberry - kiwi - pineapple).round(3)
    rows = np.column_stack([lemon, strawberry, kiwi, pineapple]).tolist()
    return [dict(zip(_FRUIT, row, strict=True)) for row in rows]
