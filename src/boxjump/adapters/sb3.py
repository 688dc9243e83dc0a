"""The batch as a Stable-Baselines3 `VecEnv`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _boxcommon.checks import check_whole
from _boxcommon.imports import missing_extra
from boxjump._env.base import synchronized
from boxjump._env.options import OPTIONS, ForwardedOptions, check_reset_options
from boxjump._env.spaces import agent_action_space, row_space
from boxjump.adapters import make_batch
from boxjump.policies.evaluation import EVALUATION_SEED, Evaluation, evaluate
from boxjump.vector_env import BoxJumpVectorEnv

try:
    import torch
    from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn
except ImportError as error:
    raise missing_extra("This adapter", "sb3") from error

__all__ = ["BoxJumpSB3Env", "evaluate_model"]

Info = dict[str, Any]


class BoxJumpSB3Env(ForwardedOptions, VecEnv):  # type: ignore[misc]
    """`num_worlds` worlds with a row for each box, so that one policy plays them all.

    Row `world * num_boxes + box` has that box's own observation and reward. An absent box keeps its row, which reads as
    fallen and earns 0. Other keywords are the options of `BoxJumpVectorEnv`, which is at `batch`.
    """

    def __init__(self, num_worlds: int = 1, **options: Any) -> None:
        if "num_envs" in options:
            raise ValueError(f"Stable-Baselines3's num_envs counts boxes; write num_worlds={options['num_envs']!r}.")
        num_worlds = check_whole("num_worlds", num_worlds, 1)
        self.batch = make_batch(self, options, num_envs=num_worlds, autoreset_mode="same_step")
        self._boxes = self.batch.num_boxes
        spaces = row_space(self.batch.single_observation_space), agent_action_space(self.batch.config)
        super().__init__(num_worlds * self._boxes, *spaces)
        self.metadata["render_fps"] = self.batch.metadata["render_fps"]
        self._actions: NDArray[Any] | None = None

    @property
    def num_worlds(self) -> int:
        return self.batch.num_envs

    @property
    def _inner(self) -> BoxJumpVectorEnv:
        return self.batch

    def _declare_spaces(self) -> None:
        self.observation_space = row_space(self.batch.single_observation_space)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """At the next reset, world i takes `seed` + i. Returns the seed of each row's world."""
        seeds = super().seed(seed if seed is None else check_whole("seed", seed, 0))
        self._seeds = [seeds[row // self._boxes] for row in range(self.num_envs)]
        return self._seeds.copy()

    def set_options(self, options: list[Info] | Info | None = None) -> None:
        """`{"start": Start(...)}` sets the start of every world at the next reset."""
        starts = [
            check_reset_options(each, self.batch) for each in (options if isinstance(options, list) else [options])
        ]
        if any(start is not starts[0] for start in starts):
            raise ValueError("The rows cannot have different starts; give one Start, with a row for each world.")
        super().set_options({"start": starts[0]} if starts else None)

    @synchronized
    def reset(self) -> NDArray[np.float32]:
        options, declared = self._options[0], self.batch.single_observation_space
        self._reset_options()  # first, so that a refused start is not tried again
        obs, info = self.batch.reset(seed=self._seeds[0], options=options)
        self._reset_seeds()
        if self.batch.single_observation_space is not declared:
            self._declare_spaces()
        self.reset_infos: list[Info] = self._row_infos(info)
        return obs.reshape(self.num_envs, -1)

    @synchronized
    def step(self, actions: NDArray[Any]) -> VecEnvStepReturn:
        return super().step(actions)

    def step_async(self, actions: NDArray[Any]) -> None:
        each = self.action_space.shape
        if np.shape(actions) not in (shape := (self.num_envs, *each), (self.num_envs, *(each or (1,)))):
            raise ValueError(
                f"actions must have shape {shape}, one for each box of each world; got {np.shape(actions)}."
            )
        self._actions = np.array(actions).reshape(-1, self._boxes, *each)

    def step_wait(self) -> VecEnvStepReturn:
        obs, _, terminated, truncated, info = self.batch.step(self._actions)
        ended = terminated | truncated
        infos = self._row_infos(info)
        last_infos = self._row_infos(info["final_info"]) if "final_info" in info else []
        for world in np.flatnonzero(ended).tolist():
            ending = {
                "TimeLimit.truncated": not terminated[world],
                "best_height": info["final_info"]["best_height"][world].item(),
            }
            rows = slice(world * self._boxes, (world + 1) * self._boxes)
            self.reset_infos[rows] = infos[rows]
            infos[rows] = [
                {**first, **last, "terminal_observation": last_obs, **ending}
                for first, last, last_obs in zip(infos[rows], last_infos[rows], info["final_obs"][world], strict=True)
            ]
        rewards = info["agent_rewards"].astype(np.float32).reshape(-1)
        return obs.reshape(self.num_envs, -1), rewards, ended.repeat(self._boxes), infos

    def _row_infos(self, info: Info) -> list[Info]:
        """What a task, a start or `use_action_mask` adds to the batch's info, in a new dict for each row."""
        if "score" in info:
            pairs = zip(info["score"].repeat(self._boxes).tolist(), info["present"].ravel().tolist(), strict=True)
            infos = [{"score": score, "present": present} for score, present in pairs]
        else:
            infos = [{} for _ in range(self.num_envs)]
        if "action_mask" in info:
            for own, mask in zip(infos, info["action_mask"].reshape(self.num_envs, -1), strict=True):
                own["action_mask"] = mask
        return infos

    def action_masks(self) -> NDArray[np.bool_]:
        """Shape (num_envs, 4): False where an action would do nothing, "nothing" aside."""
        return self.batch.action_masks().reshape(self.num_envs, -1)

    def get_images(self) -> Sequence[NDArray[np.uint8] | None]:
        """A picture of each world."""
        return self.batch.render() or [None] * self.batch.num_envs

    def close(self) -> None:
        self.batch.close()

    # The rows share one batch, so these three read it for any rows, but change it only for all.

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if attr_name == "np_random_seed":
            seeds = self.batch.get_attr(attr_name)
            return [seeds[row // self._boxes] for row in self._get_indices(indices)]
        value = getattr(self.batch, attr_name)
        return [value for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._require_every_row(indices)
        setattr(self if attr_name in OPTIONS | {"num_worlds"} else self.batch, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        """Call a method of the batch, once. Gymnasium's `get_wrapper_attr` and `set_wrapper_attr` work too.

        "action_masks" gives each row its own, as sb3-contrib's `MaskablePPO` expects.
        """
        if method_name == "action_masks":
            return list(self.action_masks()[list(self._get_indices(indices))])
        if method_name == "get_wrapper_attr":
            return self.get_attr(args[0], indices)
        self._require_every_row(indices)
        method = self.set_attr if method_name in ("set_attr", "set_wrapper_attr") else getattr(self.batch, method_name)
        return [method(*args, **kwargs)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _require_every_row(self, indices: VecEnvIndices) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise ValueError(f"indices={indices!r} is not allowed, as all rows share one batch; leave it out.")


def evaluate_model(
    model: Any, *, deterministic: bool = False, normalize: Any = None, seed: int = EVALUATION_SEED, **options: Any
) -> Evaluation:
    """Score a Stable-Baselines3 model as a team, over whole episodes from held-out seeds.

    Its own `evaluate_policy` would count each box of one world as an episode. The model may control one box or, if
    trained on `BoxJump-v2`, all. `normalize` is the `VecNormalize` that it was trained in; by default, that of its own
    environment, if it has one. Other keywords are those of `boxjump.policies.evaluate`: `episodes`, `task` and
    the game's options.
    """
    normalize, shape = normalize or model.get_vec_normalize_env(), model.observation_space.shape

    def team(obs: NDArray[np.float32]) -> NDArray[Any]:
        if shape not in (obs.shape[1:], obs.shape[2:]):
            raise ValueError(
                f"The model takes observations of shape {shape}, and this game gives {obs.shape[2:]} a box; "
                "pass the options that it was trained with. Stacked or flattened observations are not supported."
            )
        rows = obs.reshape(-1, *shape)
        actions, _ = model.predict(normalize.normalize_obs(rows) if normalize else rows, deterministic=deterministic)
        return np.reshape(actions, (*obs.shape[:2], 2) if options.get("continuous_actions") else obs.shape[:2])

    with torch.random.fork_rng():  # the model samples its actions from PyTorch's global generator
        torch.manual_seed(check_whole("seed", seed, 0) % 2**64)
        return evaluate(team, seed=seed, **options)
