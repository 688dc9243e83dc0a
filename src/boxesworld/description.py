"""Checks the parts of a world's description, and turns them into numbers."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from boxesworld.arrays import WorldArrays
from boxesworld.checks import listing, number, record, shown
from boxesworld.items import Items

MAX_BOXES = 100_000
MAX_PRIOR_ENTRIES = 20_000_000  # boxes x items; the table of priors then takes 160 MB

# A sum this near 1 is left alone, so that normalising twice changes nothing and a saved world loads exactly.
_EXACT = 1e-12
# A sum may be off by half a hundredth for each probability that has two decimals, within these limits.
_LEAST_ROUNDING, _MOST_ROUNDING = 0.01, 0.045


def checked_arrays(
    items: Items, rewards: Any, boxes: Any, spawn: Any, discount: Any, take_at_spawn: Any, priors: Any, joint_prior: Any
) -> WorldArrays:
    if priors is not None and joint_prior is not None:
        raise ValueError("priors and joint_prior are both given; keep one.")
    positions = _positions(boxes, spawn)
    shape = len(positions) - 1, len(items.names)
    if math.prod(shape) > MAX_PRIOR_ENTRIES:
        raise ValueError(
            f"items: {shape[1]:,} items in {shape[0]:,} boxes are too many; "
            f"keep items x boxes within {MAX_PRIOR_ENTRIES:,}."
        )
    contents = probabilities = None
    if joint_prior is not None:
        contents, probabilities = _joint_prior(joint_prior, items, shape[0])
        table = joint_marginals(contents, probabilities, shape[1])
    elif priors is not None:
        table = _priors(priors, items, shape[0])
    else:
        table = np.full(shape, 1 / shape[1])
    return WorldArrays(
        positions=positions,
        rewards=_rewards(rewards, items),
        priors=table,
        joint_contents=contents,
        joint_probabilities=probabilities,
        discount=_discount(discount),
        take_at_spawn_ends=_spawn_rule(take_at_spawn) == "end",
    )


def joint_marginals(contents: NDArray[np.int32], weights: NDArray[np.float64], num_items: int) -> NDArray[np.float64]:
    """Each box's distribution, (boxes, items), given weighted rows of contents."""
    num_boxes = contents.shape[1]
    cells = contents + num_items * np.arange(num_boxes)
    table = np.bincount(cells.ravel(), np.repeat(weights, num_boxes), num_boxes * num_items).reshape(num_boxes, -1)
    return np.asarray(table / table.sum(axis=1, keepdims=True), np.float64)


def _point(value: Any, where: str) -> tuple[float, float]:
    if isinstance(value, Mapping):
        fields = record(value, where, ("x", "y"))
        value = fields["x"], fields["y"]
    pair = listing(value, where, "a position, as in [1, 5]")
    if len(pair) != 2:
        raise ValueError(f"{where}: {shown(value)} is not a position; give two numbers, x and y.")
    return number(pair[0], where), number(pair[1], where)


def _positions(boxes: Any, spawn: Any) -> NDArray[np.float64]:
    listed = listing(boxes, "boxes", "positions, as in [[1, 5], [5, 5]]")
    if not 1 <= len(listed) <= MAX_BOXES:
        raise ValueError(f"boxes: there are {len(listed):,}; give from 1 to {MAX_BOXES:,}.")
    places = {_point(spawn, "spawn"): 0}
    for box, value in enumerate(listed, 1):
        point = _point(value, f"boxes, box {box}")
        if (other := places.setdefault(point, box)) != box:
            occupant = f"box {other}" if other else "the spawn"
            raise ValueError(f"boxes, box {box}: {occupant} is also at {point}; move one of them.")
    return np.array(list(places), np.float64)


def _by_item(value: Any, where: str, items: Items) -> dict[int, float]:
    if not isinstance(value, Mapping):
        raise ValueError(f"{where}: {shown(value)} is not a table; give a number under each item's name.")
    numbers: dict[int, float] = {}
    for name, entry in value.items():
        item = items.index(name, where, any_case=True)
        if item in numbers:
            raise ValueError(f"{where}: the item {shown(items.names[item])} is given twice; keep one.")
        numbers[item] = number(entry, f"{where}, {name[:30]!r}")
    return numbers


def _rewards(value: Any, items: Items) -> NDArray[np.float64]:
    rewards = _by_item(value, "rewards", items)
    for item, name in enumerate(items.names):
        if item not in rewards:
            raise ValueError(f"rewards: the item {shown(name)} has no reward; give every item one.")
    return np.array([rewards[item] for item in range(len(rewards))], np.float64)


def _discount(value: Any) -> float:
    discount = number(value, "discount")
    if not 0 < discount < 1:
        raise ValueError(f"discount: {shown(value)} is not allowed; give a number above 0 and below 1, such as 0.95.")
    return discount


def _spawn_rule(value: Any) -> Literal["stay", "end"]:
    rule = value.strip().lower() if isinstance(value, str) else None
    if rule not in ("stay", "end"):
        raise ValueError(f'take_at_spawn: {shown(value)} is not allowed; use "stay" or "end".')
    return "end" if rule == "end" else "stay"


def _normalised(probabilities: Sequence[float], where: str) -> Sequence[float]:
    total = math.fsum(probabilities)
    if abs(total - 1) <= _EXACT:
        return probabilities
    rounding = 0.005 * sum(0 < chance == round(chance, 2) for chance in probabilities)
    if abs(total - 1) > min(max(rounding, _LEAST_ROUNDING), _MOST_ROUNDING) + _EXACT:
        raise ValueError(f"{where}: the probabilities sum to {total:.6g}; make them sum to 1.")
    return [chance / total for chance in probabilities]


def _priors(value: Any, items: Items, num_boxes: int) -> NDArray[np.float64]:
    listed = listing(value, "priors", "one table of probabilities for each box")
    if len(listed) != num_boxes:
        raise ValueError(f"priors: there are {len(listed):,} for {num_boxes:,} boxes; give one for each box.")
    table = np.zeros((num_boxes, len(items.names)))
    for box, prior in enumerate(listed, 1):
        where = f"priors, box {box}"
        chances = _by_item(prior, where, items)
        for item, chance in chances.items():
            if chance < 0:
                raise ValueError(f"{where}, {shown(items.names[item])}: {chance} is negative; give 0 or more.")
        table[box - 1, list(chances)] = _normalised(list(chances.values()), where)
    return table


def _joint_prior(value: Any, items: Items, num_boxes: int) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    rows: dict[tuple[int, ...], float] = {}
    for count, entry in enumerate(listing(value, "joint_prior", "tables of contents and probability"), 1):
        where = f"joint_prior, entry {count}"
        fields = record(entry, where, ("contents", "probability"))
        names = listing(fields["contents"], f"{where}, contents", "one item for each box")
        if len(names) != num_boxes:
            raise ValueError(f"{where}, contents: {len(names):,} items for {num_boxes:,} boxes; give one for each box.")
        row = tuple(items.index(name, f"{where}, contents", any_case=True) for name in names)
        chance = number(fields["probability"], f"{where}, probability")
        if chance < 0:
            raise ValueError(f"{where}, probability: {chance} is negative; give 0 or more.")
        if chance > 0:
            rows[row] = rows.get(row, 0.0) + chance
    probabilities = _normalised(list(rows.values()), "joint_prior")
    return np.array(list(rows), np.int32), np.array(probabilities, np.float64)
