"""The batch as a TorchRL environment."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from _boxcommon.checks import check_seed
from _boxcommon.imports import missing_extra
from boxjump.adapters import make_batch
from boxjump.kernels.game.constants import NUM_ACTIONS

try:
    import torch
    from tensordict import TensorDict, TensorDictBase
    from torchrl.data import Bounded, Categorical, Composite, Unbounded
    from torchrl.envs import EnvBase
except ImportError as error:
    raise missing_extra("This adapter", "torchrl") from error

__all__ = ["BoxJumpTorchRLEnv"]

GROUP = "agents"  # as in TorchRL's multi-agent tutorials

# As TorchRL's own environments do. Our shapes are right, and checking them takes a tenth of a step.
_unchecked_dict = getattr(TensorDict, "_new_unsafe", TensorDict)


class _Results(NamedTuple):
    """What TorchRL gets for each world."""

    obs: NDArray[np.float32]
    best_height: NDArray[np.float32]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]


class BoxJumpTorchRLEnv(EnvBase):  # type: ignore[misc]
    """`num_envs` worlds, with every box in the group "agents" and the global state at "state".

    `device` is where the tensors go; the worlds are played on the CPU. Other keywords are the options of
    `BoxJumpVectorEnv`, which is at `batch`.
    """

    def __init__(self, num_envs: int = 1, *, device: str | torch.device | None = None, **options: Any) -> None:
        batch = make_batch(self, options, num_envs=num_envs, autoreset_mode="next_step")
        super().__init__(device=device, batch_size=(batch.num_envs,))
        self.batch, self.n_agents, self.group_map = batch, batch.num_boxes, {GROUP: batch.config.agents}
        self._team_shape = torch.Size((batch.num_envs, batch.num_boxes))
        self._next_seed: int | None = None
        self._last: _Results | None = None
        self._done = np.zeros(batch.num_envs, np.bool_)
        self._declare_specs()

    def _declare_specs(self) -> None:
        def bounded(space: Any) -> Bounded:
            assert isinstance(space, Box)
            shape = (*self.batch_size, *space.shape)
            return Bounded(*(torch.from_numpy(bound).expand(shape) for bound in (space.low, space.high)), shape)

        def spec(per_agent: dict[str, Any], **per_world: Any) -> Composite:
            group = {GROUP: Composite(per_agent, shape=self._team_shape)} if per_agent else {}
            return Composite(group | per_world, shape=self.batch_size, device=self.device)

        column = (*self.batch_size, 1)
        self.observation_spec = spec(
            {"observation": bounded(self.batch.single_observation_space)},
            state=bounded(self.batch.single_state_space),
            best_height=Unbounded(column),
        )
        self.action_spec = spec({"action": Categorical(NUM_ACTIONS, self._team_shape)})
        self.reward_spec = spec({"reward": Unbounded((*self._team_shape, 1))})
        self.done_spec = spec(
            {}, **{flag: Categorical(2, column, dtype=torch.bool) for flag in ("done", "terminated", "truncated")}
        )

    def _set_seed(self, seed: int | None) -> None:
        self._next_seed = check_seed(seed)

    def _reset(self, tensordict: TensorDictBase | None = None, seed: int | None = None, **_: Any) -> TensorDictBase:
        wanted = _mask(tensordict, "_reset")
        obs, info = self.batch.reset(seed=self._next_seed if seed is None else seed, options={"reset_mask": wanted})
        self._next_seed = None
        self._done &= ~info["_best_height"]
        terminated, truncated = np.zeros((2, len(obs)), np.bool_)
        return self._to_tensordict(_Results(obs, info["best_height"], terminated, truncated))

    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        if (wanted := _mask(tensordict, "_step")) is not None and not (wanted | self._done).all():
            raise ValueError('"_step" may leave out only the worlds whose episodes are over; the others move together.')
        obs, _, terminated, truncated, info = self.batch.step(tensordict.get((GROUP, "action")).numpy(force=True))
        rewards = info["agent_rewards"].astype(np.float32)[..., None]
        return self._to_tensordict(_Results(obs, info["best_height"], terminated, truncated), reward=rewards)

    def _to_tensordict(self, results: _Results, **per_agent: NDArray[Any]) -> TensorDictBase:
        # TorchRL expects a finished world to stand still until it is reset, where the batch would begin it anew.
        if self._last is not None and self._done.any():
            for now, before in zip(results, self._last, strict=True):
                now[self._done] = before[self._done]
            if "reward" in per_agent:
                per_agent["reward"][self._done] = 0
        self._last, self._done[:] = results, results.terminated | results.truncated
        per_world = {
            "state": self.batch._simulation.global_state(results.obs),  # `batch.state()` would cast every ray again
            "best_height": results.best_height[:, None],
            "done": self._done[:, None].copy(),
            "terminated": results.terminated[:, None],
            "truncated": results.truncated[:, None],
        }
        agents = _unchecked_dict(_tensors({"observation": results.obs, **per_agent}), self._team_shape)
        tensordict = _unchecked_dict({GROUP: agents, **_tensors(per_world)}, self.batch_size)
        return tensordict if self.device is None else tensordict.to(self.device)

    def _step_proc_data(self, next_tensordict_out: TensorDictBase) -> TensorDictBase:
        """TorchRL would reshape the rewards and fill in missing flags. Ours need neither, and looking takes time."""
        return next_tensordict_out

    def render(self) -> Any:
        """As `BoxJumpVectorEnv.render`."""
        return self.batch.render()

    def close(self, *, raise_if_closed: bool = True) -> None:
        self.batch.close()
        super().close(raise_if_closed=raise_if_closed)


def _tensors(arrays: dict[str, NDArray[Any]]) -> dict[str, torch.Tensor]:
    return {key: torch.from_numpy(array) for key, array in arrays.items()}


def _mask(tensordict: TensorDictBase | None, key: str) -> NDArray[np.bool_] | None:
    mask = None if tensordict is None else tensordict.get(key, None)
    return None if mask is None else mask.numpy(force=True).reshape(-1)
