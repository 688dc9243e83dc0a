"""A policy in words."""

from collections.abc import Iterator
from typing import NamedTuple

from _boxcommon.checks import check_whole
from _boxcommon.text import printable
from boxesworld._model.spaces import Move
from boxesworld.belief import Belief
from boxesworld.simulation import PolicyFunction, check_policy
from boxesworld.world import BoxWorld

_MAX_BRANCHES = 5000  # the depth is cut to keep within this, since each branch is a call of the policy
_MAX_WALK = 12  # moves told in one sentence


class _Plan(NamedTuple):
    """What to do until something new is seen, and the plan that follows each group of items."""

    sentence: str
    branches: tuple[tuple[tuple[str, ...], "_Plan"], ...] = ()


def describe_policy(world: BoxWorld, policy: PolicyFunction, *, depth: int = 3) -> str:
    """The policy's first `depth` decisions, as indented sentences. The policy must depend on the belief alone."""
    depth = check_whole("depth", depth, 1, 100)
    check_policy(policy)
    plan = _plan(policy, world.initial_belief(), depth, _MAX_BRANCHES)
    return "\n".join([f"{plan.sentence.capitalize()[0]}{plan.sentence[1:]}.", *_branch_lines(plan, "  ")])


def _plan(policy: PolicyFunction, belief: Belief, depth: int, budget: int) -> _Plan:
    phrases: list[str] = []
    path: list[Belief] = []
    while belief not in path:
        if len(path) == _MAX_WALK:
            return _Plan(", then ".join([*phrases, "carry on"]))
        path.append(belief)
        action = policy(belief)
        outcomes = [item for item in belief.observation_probabilities(action) if item is not None]
        if not isinstance(action, Move):
            if belief.update(action, None) == belief:
                return _Plan("stay at the spawn for ever")
            phrases.append("take it" if belief.box else "give up at the spawn")
            return _Plan(", then ".join(phrases))
        if action.box in belief.seen:
            phrases.append(f"go back to box {action.box} ({printable(belief.seen[action.box])})")
        else:
            phrases.append(f"go to box {action.box}")
        if len(outcomes) > 1:
            if depth == 0 or len(outcomes) > budget:
                return _Plan(", then ".join(phrases) + ", and so on")
            groups: dict[_Plan, list[str]] = {}
            for item in outcomes:
                plan = _plan(policy, belief.update(action, item), depth - 1, budget // len(outcomes))
                groups.setdefault(plan, []).append(item)
            return _Plan(", then ".join(phrases), tuple((tuple(items), plan) for plan, items in groups.items()))
        belief = belief.update(action, outcomes[0])
    start = path.index(belief)
    boxes = [str(visited.box) for visited in path[start:]]
    loop = "wait there for ever" if len(boxes) == 1 else f"walk between boxes {_join(boxes, 'and')} for ever"
    return _Plan(", then ".join([*phrases[:start], loop]))


def _branch_lines(plan: _Plan, indent: str) -> Iterator[str]:
    for items, following in plan.branches:
        condition = "Whatever it holds" if len(plan.branches) == 1 else f"If it holds {_join(list(items), 'or')}"
        yield f"{indent}{condition}, {following.sentence}."
        yield from _branch_lines(following, indent + "  ")


def _join(names: list[str], conjunction: str) -> str:
    *others, last = map(printable, names)
    return f"{', '.join(others)} {conjunction} {last}" if others else last
