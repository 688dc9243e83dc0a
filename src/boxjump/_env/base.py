"""What the single environment and the batch have in common."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from _boxcommon.checks import check_flag, check_whole
from boxjump._checks import ResetNeededError
from boxjump._env.options import OptionAttributes, differs, refuse_assignment
from boxjump._env.seeding import UNKNOWN_SEED, Seeding
from boxjump._env.spaces import Spaces
from boxjump.config import MAX_TIMESTEP, RENDER_MODES, Config, check_render_mode
from boxjump.kernels.game.rules import zero_y
from boxjump.render.scene import Scene, config_fields
from boxjump.simulation import Simulation, Snapshot
from boxjump.tasks import Task, Worlds

if TYPE_CHECKING:
    from boxjump.render.viewer import Viewer


Method = TypeVar("Method", bound=Callable[..., Any])


def synchronized(method: Method) -> Method:
    """Make calls on one environment from several threads take turns."""

    @wraps(method)
    def locked(self: Any, *arguments: Any, **keywords: Any) -> Any:
        with self._simulation.lock:
            return method(self, *arguments, **keywords)

    return cast(Method, locked)


class NoWorldsError(ResetNeededError, AttributeError):
    """Also an AttributeError, for libraries that look through every attribute of a new environment."""


class EnvBase(OptionAttributes, Seeding):
    """Owns a simulation and, once something is drawn, a viewer."""

    metadata: dict[str, Any]
    render_mode: str | None
    _simulation: Simulation
    unbounded_observations = False
    use_action_mask = False
    _spaces_allow_any_start = False
    _opened_viewer: "Viewer | None" = None  # Gymnasium 1.2 closes even a batch whose constructor refused

    def _set_simulation(
        self, simulation: Simulation, render_mode: Any, unbounded: Any, use_action_mask: Any, **metadata: Any
    ) -> None:
        self._simulation, self.render_mode = simulation, render_mode
        vars(self)["unbounded_observations"] = check_flag("unbounded_observations", unbounded)
        vars(self)["use_action_mask"] = check_flag("use_action_mask", use_action_mask)
        if self.use_action_mask and simulation.config.continuous_actions:
            raise ValueError(
                "use_action_mask=True needs discrete actions; leave it out, or set continuous_actions=False."
            )
        rate = 1 / simulation.config.step_seconds
        self.metadata = self.metadata | {"render_modes": list(RENDER_MODES), "render_fps": rate, **metadata}
        self._longest_episode = 0
        self._widen_spaces(simulation.config)

    def _declare_spaces(self, spaces: Spaces) -> None:
        raise NotImplementedError

    def _widen_spaces(self, config: Config) -> None:
        """Keep the declared bounds true: the greatest height grows with the length of an episode, and with a start."""
        any_start, form = self._simulation.any_start, self._simulation.form
        if config.max_timestep > self._longest_episode or any_start > self._spaces_allow_any_start:
            self._longest_episode = max(self._longest_episode, config.max_timestep)
            self._spaces_allow_any_start |= any_start
            config = replace(config, max_timestep=self._longest_episode)
            self._declare_spaces(Spaces(config, form, self._spaces_allow_any_start, self.unbounded_observations))

    @property
    def config(self) -> Config:
        """Every option, with the defaults filled in."""
        return self._simulation.config

    @property
    def task(self) -> Task | None:
        """The task, or None for the plain game."""
        return self._simulation.task

    @property
    def observation_names(self) -> list[str]:
        """A name for each value of an agent's observation."""
        return list(self._simulation.layout.names)

    @property
    @synchronized
    def worlds(self) -> Worlds:
        """The bodies of every world now, as a task's hooks see them. Later steps change only its `data`."""
        if not self._simulation.started:
            raise NoWorldsError("Call reset() before reading worlds.")
        return self._simulation.worlds()

    def _assign_option(self, name: str, value: Any) -> None:
        if name == "render_mode":
            vars(self)[name] = check_render_mode(value)
        elif "_simulation" not in vars(self):  # still being made
            vars(self)[name] = value
        elif name in ("max_timestep", "max_cycles"):
            with self._simulation.lock:
                self._simulation.set_max_timestep(check_whole(name, value, 1, MAX_TIMESTEP))
                self._widen_spaces(self.config)
        elif not hasattr(self, name):  # a batch's option, and so any other attribute to a single environment
            vars(self)[name] = value
        elif differs(value, getattr(self, name)):
            raise refuse_assignment(name, value)

    def _require_reset(self, wanted: str) -> None:
        if not self._simulation.started:
            raise ResetNeededError(f"Call reset() before {wanted}().")

    def _restore(self, snapshot: Snapshot) -> None:
        self._simulation.restore(snapshot)
        self._np_random_seed, self._np_random_was_assigned = UNKNOWN_SEED, False
        self._widen_spaces(replace(self.config, max_timestep=int(self._simulation.state.world_field("horizon").max())))
        self._widen_spaces(self.config)

    @property
    def _viewer(self) -> "Viewer":
        if self._opened_viewer is None:
            from boxjump.render.viewer import Viewer

            self._opened_viewer = Viewer()
        return self._opened_viewer

    @synchronized
    def _scene(self, world: int) -> Scene:
        config, state = self.config, self._simulation.state
        best, clock, horizon = (state.world_value(world, name) for name in ("best_height", "clock", "horizon"))
        x, y, angle, vx, vy, in_play, stable = state.box_fields(
            world, "x", "y", "angle", "vx", "vy", "in_play", "stable"
        )
        return Scene(
            **self._scene_of_task(world),
            **config_fields(config),
            x=x,
            y=y,
            angle=angle,
            vx=vx,
            vy=vy,
            in_play=in_play.astype(np.bool_),
            stable=stable.astype(np.bool_),
            best_height=best,
            best_y=zero_y(config) + best * config.box_height,
            steps_taken=clock,
            max_timestep=horizon + config.rules.unrewarded_steps,
        )

    def _scene_of_task(self, world: int) -> dict[str, Any]:
        simulation = self._simulation
        if (runner := simulation.runner) is None:
            return {}
        own = {name: values[world] for name, values in runner.properties(simulation.state).items()}
        platforms, marks, score = own["platforms"], runner.marks(simulation.state)[world], runner.score()
        return {name: own[name] for name in ("width", "height", "density", "present")} | {
            "num_crates": simulation.form.num_crates,
            "platforms": platforms[platforms[:, 1] > platforms[:, 0]],
            "marks": marks[marks[:, 1] > marks[:, 0]],
            "task": None if self.task is None else self.task.name,
            "score": None if score is None else float(score[world]),
        }

    def _render_if_human(self) -> None:
        if self.render_mode == "human":
            self._viewer.show(self._scene(0))

    @synchronized
    def _render(self, worlds: int, save_path: str | os.PathLike[str] | None) -> list[NDArray[np.uint8]]:
        """Pictures of the first `worlds` worlds in "rgb_array" mode. The window and the file show world 0."""
        if self.render_mode is None and save_path is None:
            return []
        self._require_reset("render")
        if save_path is not None:
            self._viewer.save(self._scene(0), save_path)
        self._render_if_human()
        count = worlds if self.render_mode == "rgb_array" else 0
        return [self._viewer.draw(self._scene(world)) for world in range(count)]

    def _close(self) -> None:
        if "_simulation" in vars(self):
            with self._simulation.lock:
                for listener in self._simulation.listeners:
                    listener.close()
        if self._opened_viewer is not None:
            with self._simulation.lock:
                self._opened_viewer.close()
