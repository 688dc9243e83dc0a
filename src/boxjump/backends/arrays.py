"""The arrays that go into a backend and come out of it. Here they are NumPy's; `cuda.arrays` has the GPU's."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxjump._checks import check_batch_actions, check_continuous_actions, check_reset_mask
from boxjump.kernels.game.actions import are_actions
from boxjump.kernels.game.constants import ACTION_SCALE
from boxjump.kernels.game.observation import take_columns
from boxjump.kernels.simd import entry_point
from boxjump.kernels.step import Outputs

_INT64 = np.dtype("<i8")  # with its low half first
_INT32, _FLOAT32, _FLOAT64, _BOOL = map(np.dtype, (np.int32, np.float32, np.float64, np.bool_))  # faster than types
_ANY_ACTIONS = np.empty((0, 0), _INT64)


class FinalResults(NamedTuple):
    """The last results of the episodes that a step ended, which same-step autoreset would overwrite."""

    mask: Any  # the worlds that have any. The others' rows are zero, or None in NumPy's `obs`
    obs: Any
    agent_rewards: Any
    best_height: Any
    task_info: Mapping[str, Any] = MappingProxyType({})


class Arrays:
    empty: Any = staticmethod(np.empty)
    zeros: Any = staticmethod(np.zeros)

    def from_numpy(self, values: NDArray[Any]) -> Any:
        return values

    def new_outputs(self, obs_shape: tuple[int, int, int]) -> Outputs:
        empty, worlds = self.empty, obs_shape[:1]
        return Outputs(
            empty(obs_shape, _FLOAT32),
            empty(obs_shape[:2], _FLOAT64),
            empty(worlds, _FLOAT64),
            empty(worlds, _BOOL),
            empty(worlds, _BOOL),
            empty(worlds, _FLOAT32),
        )

    def convert_actions(self, given: Any, shape: tuple[int, int]) -> Any:
        """A user's actions, checked, as `apply_actions` takes them."""
        if (
            type(given) is np.ndarray
            and given.dtype == _INT64
            and given.shape == shape
            and given.flags.c_contiguous
            and entry_point(are_actions, "checking actions", _ANY_ACTIONS, announce=False, vectorize=True).call(given)
        ):
            return self.from_numpy(given.view(_INT32))
        return self.from_numpy(np.ascontiguousarray(check_batch_actions(given, shape), np.int32))

    def convert_continuous_actions(self, given: Any, shape: tuple[int, int]) -> Any:
        """The same for actions of shape (worlds, boxes, 2), which become (worlds, 2 * boxes) in fixed point."""
        checked = check_continuous_actions(given, shape).reshape(shape[0], -1)
        return self.from_numpy(np.ascontiguousarray(checked * np.float32(ACTION_SCALE), np.int32))

    def convert_mask(self, given: Any, num_worlds: int) -> Any:
        """A copy of a user's reset mask, checked."""
        return self.from_numpy(check_reset_mask(given, num_worlds).copy())

    def mask_for_info(self, mask: Any) -> Any:
        """A copy, as Gymnasium's wrappers may write to an info's masks."""
        return mask.copy()

    def final_results(self, out: Outputs) -> FinalResults | None:
        """None if it is known that no episode has ended."""
        ended = out.terminated | out.truncated
        if not ended.any():
            return None
        obs, worlds = np.full(len(ended), None), np.flatnonzero(ended)
        for world, last in zip(worlds.tolist(), out.obs[worlds], strict=True):
            obs[world] = last
        return FinalResults(ended, obs, out.agent_rewards * ended[:, None], out.best_height * ended)

    def take_columns(self, obs: Any, columns: Any) -> Any:
        """These columns of each world's flattened observations."""
        out = np.empty((len(obs), len(columns)), np.float32)
        arguments = np.ascontiguousarray(obs, np.float32).reshape(len(obs), -1), columns, out
        entry_point(take_columns, "the global state", *arguments, announce=False, vectorize=True).call(*arguments)
        return out
