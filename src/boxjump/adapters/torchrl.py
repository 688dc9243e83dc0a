"""The batch as a TorchRL environment."""

from collections import namedtuple
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from _boxcommon.checks import check_seed
from _boxcommon.imports import missing_extra
from boxjump._env.base import synchronized
from boxjump._env.options import FixedOptionError, ForwardedOptions, check_reset_options
from boxjump.adapters import make_batch
from boxjump.kernels.game.constants import NUM_ACTIONS
from boxjump.vector_env import BoxJumpVectorEnv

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


_Report = namedtuple("_Report", "obs best_height terminated truncated")  # only old pickles hold one


class BoxJumpTorchRLEnv(ForwardedOptions, EnvBase):  # type: ignore[misc]
    """`num_envs` worlds, with every box in the group "agents" and the global state at "state".

    A task or a start adds "score", and the group's "mask", which is False for an absent box.
    `device` is where the tensors go; the worlds are played on the CPU. Other keywords are the options of
    `BoxJumpVectorEnv`, which is at `batch`.
    """

    def __init__(self, num_envs: int = 1, *, device: str | torch.device | None = None, **options: Any) -> None:
        batch = make_batch(self, options, num_envs=num_envs, autoreset_mode="next_step")
        super().__init__(device=device, batch_size=(batch.num_envs,))
        self.batch, self.n_agents, self.group_map = batch, batch.num_boxes, {GROUP: batch.config.agents}
        self._team_shape = torch.Size((batch.num_envs, batch.num_boxes))
        self._next_seed: int | None = None
        self._ended = np.zeros((2, batch.num_envs), np.bool_)  # terminated, and truncated; true until a reset
        self._declare_spaces()

    def __setstate__(self, saved: dict[str, Any]) -> None:
        if "_ended" not in saved:  # an old pickle, which has the last results instead
            last, _ = saved.pop("_last"), saved.pop("_over")
            saved["_ended"] = np.array(last[2:]) if last else np.zeros((2, saved["batch"].num_envs), np.bool_)
        super().__setstate__(saved)

    @property
    def num_envs(self) -> int:
        return self.batch.num_envs

    @property
    def _inner(self) -> BoxJumpVectorEnv:
        return self.batch

    def _assign_option(self, name: str, value: Any) -> None:
        if name == "device":  # the tensors', not the batch's
            raise FixedOptionError(f"device cannot be assigned; call to({value!r}).")
        super()._assign_option(name, value)

    def _declare_spaces(self) -> None:
        def bounded(space: Any) -> Bounded:
            assert isinstance(space, Box)
            shape = (*self.batch_size, *space.shape)
            return Bounded(*(torch.from_numpy(bound).expand(shape) for bound in (space.low, space.high)), shape)

        def flags(*shape: int) -> Categorical:
            return Categorical(2, shape, dtype=torch.bool)

        def spec(per_agent: dict[str, Any], **per_world: Any) -> Composite:
            group = {GROUP: Composite(per_agent, shape=self._team_shape)} if per_agent else {}
            return Composite(group | per_world, shape=self.batch_size, device=self.device)

        column = (*self.batch_size, 1)
        per_agent = {"observation": bounded(self.batch.single_observation_space)}
        per_world = {"state": bounded(self.batch.single_state_space), "best_height": Unbounded(column)}
        if self._simulation.runner:
            per_agent["mask"], per_world["score"] = flags(*self._team_shape), Unbounded(column)
        if self.batch.use_action_mask:
            per_agent["action_mask"] = flags(*self._team_shape, NUM_ACTIONS)
        self.observation_spec = spec(per_agent, **per_world)
        if self.config.continuous_actions:
            self.action_spec = spec({"action": bounded(self.batch.single_action_space)})
        else:
            self.action_spec = spec({"action": Categorical(NUM_ACTIONS, self._team_shape)})
        self.reward_spec = spec({"reward": Unbounded((*self._team_shape, 1))})
        self.done_spec = spec({}, **{flag: flags(*column) for flag in ("done", "terminated", "truncated")})

    @synchronized
    def _set_seed(self, seed: int | None) -> None:
        self._next_seed = check_seed(seed)
        self.batch._seed_next_episodes(seed)

    @synchronized
    def _reset(self, tensordict: TensorDictBase | None = None, seed: int | None = None, **other: Any) -> TensorDictBase:
        start, declared = check_reset_options(other.get("options", other), self.batch), self.batch.single_state_space
        options = {"reset_mask": _mask(tensordict, "_reset"), "start": start}
        obs, info = self.batch.reset(seed=self._next_seed if seed is None else seed, options=options)
        self._next_seed = None
        self._ended &= ~info["_best_height"]
        first = self._to_tensordict(obs, info)
        if self.batch.single_state_space is not declared:
            self._declare_spaces()
            if tensordict is not None:  # TorchRL would fill new entries with zeros, for the worlds that go on
                tensordict.update(first.select("score", (GROUP, "mask")).clone())
        return first

    @synchronized
    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        actions, wanted = tensordict.get((GROUP, "action")).numpy(force=True), _mask(tensordict, "_step")
        # TorchRL expects a finished world to stand still until it is reset, where the batch would begin it anew.
        paused = self._ended.any(axis=0) if wanted is None else self._ended.any(axis=0) | ~wanted
        if paused.any():
            with self._simulation.paused(np.flatnonzero(paused)):
                _, _, terminated, truncated, info = self.batch.step(actions)
            out = self._simulation.observe()
            obs, info = out.obs, info | self.batch._optional_info(out)
        else:
            obs, _, terminated, truncated, info = self.batch.step(actions)
        self._ended |= terminated, truncated
        return self._to_tensordict(obs, info, reward=info["agent_rewards"].astype(np.float32)[..., None])

    def _to_tensordict(
        self, obs: NDArray[np.float32], info: dict[str, Any], **per_agent: NDArray[Any]
    ) -> TensorDictBase:
        terminated, truncated = self._ended[..., None].copy()
        per_world = {
            "state": self._simulation.global_state(obs),
            "best_height": info["best_height"][:, None],
            "done": terminated | truncated,
            "terminated": terminated,
            "truncated": truncated,
        }
        if "score" in info:
            per_agent["mask"], per_world["score"] = info["present"], info["score"].astype(np.float32)[:, None]
        if "action_mask" in info:
            per_agent["action_mask"] = info["action_mask"].astype(np.bool_)
        agents = _unchecked_dict(_tensors({"observation": obs, **per_agent}), self._team_shape)
        tensordict = _unchecked_dict({GROUP: agents, **_tensors(per_world)}, self.batch_size)
        return tensordict if self.device is None else tensordict.to(self.device)

    def _step_proc_data(self, next_tensordict_out: TensorDictBase) -> TensorDictBase:
        """TorchRL would reshape the rewards and fill in missing flags. Ours need neither, and looking takes time."""
        return next_tensordict_out

    def render(self) -> Any:
        """As `BoxJumpVectorEnv.render`, but the pictures are one array, which TorchRL's recorders need."""
        pictures = self.batch.render()
        return np.stack(pictures) if pictures else None

    def close(self, *, raise_if_closed: bool = True) -> None:
        self.batch.close()
        super().close(raise_if_closed=raise_if_closed)


def _tensors(arrays: dict[str, NDArray[Any]]) -> dict[str, torch.Tensor]:
    return {key: torch.from_numpy(array) for key, array in arrays.items()}


def _mask(tensordict: TensorDictBase | None, key: str) -> NDArray[np.bool_] | None:
    mask = None if tensordict is None else tensordict.get(key, None)
    return None if mask is None else mask.numpy(force=True).reshape(-1)
