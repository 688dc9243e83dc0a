"""Checks on what users pass to `reset` and `step`. Each raises before anything has changed."""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from _boxcommon.checks import check_seed
from boxjump.kernels.game.constants import NUM_ACTIONS

_ALLOWED = "use 0 (nothing), 1 (left), 2 (right) or 3 (jump)."
_ACTIONS = frozenset(range(NUM_ACTIONS))
_PLAIN_TYPES = frozenset({int, float, np.int64, np.int32, np.uint8, np.float32, np.float64})


class ResetNeededError(ResetNeeded, RuntimeError):
    """No episode is under way."""


def _as_array(value: Any) -> NDArray[Any] | None:
    try:
        return np.asarray(value)
    except (ValueError, TypeError, RuntimeError):  # ragged lists, or tensors that are not on the CPU
        return None


def check_action(agent: str, action: Any) -> int:
    array = _as_array(action)
    if array is None or array.shape not in ((), (1,)) or array.dtype.kind not in "iuf" or array.item() not in _ACTIONS:
        raise _bad_action(agent, action)
    return int(array.item())


def _bad_action(agent: str, action: Any) -> ValueError:
    return ValueError(f"The action {action!r} for {agent} is not allowed; {_ALLOWED}")


def refuse_action(world: int, box: int, action: Any) -> NoReturn:
    raise _bad_action(_describe_box(world, box), action)


def check_agent_actions(actions: Any, agents: tuple[str, ...], continuous: bool = False) -> list[Any]:
    """The actions in the agents' order."""
    if type(actions) is dict and tuple(actions) == agents:  # the usual case, quickly
        values = list(actions.values())
    else:
        values = _in_order(actions, agents)
    if not continuous and _PLAIN_TYPES.issuperset(map(type, values)) and _ACTIONS.issuperset(values):
        return values
    check = check_continuous_action if continuous else check_action
    return [check(agent, value) for agent, value in zip(agents, values, strict=True)]


def _in_order(actions: Any, agents: tuple[str, ...]) -> list[Any]:
    if not isinstance(actions, Mapping):
        raise ValueError(f"step takes a dict from each agent's name to its action, not a {type(actions).__name__}.")
    values = [actions[agent] for agent in agents if agent in actions]
    if not len(values) == len(actions) == len(agents):
        known = set(agents)
        faults = [f"{name!r} is not an agent" for name in actions if name not in known]
        faults += [f"{agent!r} has no action" for agent in agents if agent not in actions]
        raise ValueError(
            f"{'; '.join(faults[:4])}. Give one action for each of {agents[0]!r} to {agents[-1]!r} in `agents`."
        )
    return values


def check_batch_actions(actions: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    array = _as_array(actions)
    if array is None:
        raise _bad_shape(shape, f"a {type(actions).__name__} that is no array")
    if array.shape != shape:
        check_actions_shape(array.shape, shape)
        array = array.reshape(shape)
    if array.dtype.kind in "iu" and 0 <= np.bitwise_or.reduce(array, axis=None) < NUM_ACTIONS:  # the range, in one pass
        return array
    if array.dtype.kind not in "iuf":
        objects = np.asarray(actions, dtype=object).reshape(shape)
        checked = [check_action(_describe_box(*index), value) for index, value in np.ndenumerate(objects)]
        return np.reshape(checked, shape)
    wrong = np.argwhere(~np.isin(array, list(_ACTIONS)))
    if len(wrong):
        check_action(_describe_box(*wrong[0]), array[tuple(wrong[0])].item())
    return array


def check_continuous_action(agent: str, action: Any) -> NDArray[Any]:
    array = _as_array(action)
    if (
        array is None
        or array.shape != (2,)
        or array.dtype.kind not in "iuf"
        or not ((array >= -1) & (array <= 1)).all()
    ):
        raise ValueError(
            f"The action {action!r} for {agent} is not allowed; use two numbers from -1 to 1, the push and the jump. "
            "Clip them if need be."
        )
    return array


def check_continuous_actions(actions: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    array = _as_array(actions)
    if array is None or array.shape != (*shape, 2) or array.dtype.kind not in "iuf":
        given = (
            f"a {type(actions).__name__} that is no array" if array is None else f"{array.dtype} of shape {array.shape}"
        )
        raise ValueError(
            f"actions must be numbers of shape {(*shape, 2)}, which is (num_envs, num_boxes, 2); got {given}."
        )
    if not -1 <= array.min() <= array.max() <= 1:
        world, box, _ = np.argwhere(~((array >= -1) & (array <= 1)))[0]
        check_continuous_action(_describe_box(world, box), array[world, box].tolist())
    return array


def check_actions_shape(given: tuple[int, ...], shape: tuple[int, ...]) -> None:
    """Trainers often add a last axis of one, so that is allowed."""
    if given not in (shape, (*shape, 1)):
        raise _bad_shape(shape, f"shape {given}")


def _bad_shape(shape: tuple[int, ...], given: str) -> ValueError:
    return ValueError(f"actions must have shape {shape}, which is (num_envs, num_boxes); got {given}.")


def _describe_box(world: int, box: int) -> str:
    return f"box {box} of world {world}"


def check_seeds(seed: Any, count: int) -> Sequence[int | None] | None:
    """A seed for each world, from a first seed or a list; or None for none at all."""
    if isinstance(seed, list | tuple | range) or (isinstance(seed, np.ndarray) and seed.ndim == 1):
        if len(seed) != count:
            raise ValueError(f"seed lists {len(seed)} seeds for {count} worlds; give one each, or a single number.")
        return [check_seed(each) for each in seed]
    first = check_seed(seed)
    return None if first is None else range(first, first + count)


def check_reset_mask(given: Any, num_worlds: int) -> NDArray[np.bool_]:
    mask = _as_array(given)
    if mask is None or mask.shape != (num_worlds,) or mask.dtype != np.bool_:
        raise ValueError(f"reset_mask={given!r} is not allowed; use {num_worlds} booleans, one per world.")
    return mask
