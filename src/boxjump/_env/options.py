"""Options as attributes. Reading one gives its value; assigning one takes effect or is refused."""

from collections.abc import Mapping
from dataclasses import fields
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from boxjump.config import Config
from boxjump.simulation import Simulation
from boxjump.tasks import Start

_GAME_OPTIONS = [field.name for field in fields(Config)]
_BATCH_OPTIONS = ["num_envs", "threads", "device", "autoreset_mode", "copy"]
_INTERFACE_OPTIONS = ["task", "render_mode", "unbounded_observations", "use_action_mask", "keep_absent_agents"]
OPTIONS = frozenset([*_GAME_OPTIONS, *_BATCH_OPTIONS, *_INTERFACE_OPTIONS, "max_cycles"])


class FixedOptionError(AttributeError, ValueError):
    """An AttributeError, as for any read-only attribute, and a ValueError like every other bad option."""


def refuse_assignment(name: str, value: Any) -> FixedOptionError:
    return FixedOptionError(
        f"{name} cannot be set to {value!r} once the environment is made; make a new one with {name}={value!r}."
    )


def differs(given: Any, current: Any) -> bool:
    return not np.array_equal([given], [current])  # in lists, as NumPy 2.0 fails on a bare number beside a string


def check_reset_options(options: Any, env: Any) -> Any:
    """Returns the start, if there is one.

    Gymnasium and PettingZoo expect unknown keys to be ignored, but not those that a user may take for settings.
    """
    if isinstance(options, Start):
        raise ValueError("The options of a reset are a dict; write options={'start': Start(...)}.")
    for name, value in options.items() if isinstance(options, Mapping) else ():
        if name == "seed":
            raise ValueError(f"The options of a reset cannot hold seed={value!r}; pass the seed by itself.")
        if name in OPTIONS and hasattr(env, name) and differs(value, getattr(env, name)):
            raise ValueError(
                f"The options of a reset cannot change {name}; make an environment with {name}={value!r}. "
                "Only max_timestep and render_mode can also be assigned, as attributes."
            )
    return options.get("start") if isinstance(options, Mapping) else None


class OptionAttributes:
    """Gives a class that has a `config` an attribute for each of its fields."""

    num_boxes: int
    max_timestep: int
    """Steps in an episode. Assigning it takes effect at the next reset."""
    max_cycles: int
    """PettingZoo's name for `max_timestep`."""

    def _assign_option(self, name: str, value: Any) -> None:
        raise NotImplementedError

    if not TYPE_CHECKING:  # which would then allow every misspelt attribute

        def __setattr__(self, name: str, value: Any) -> None:
            if name in OPTIONS:
                self._assign_option(name, value)
            else:
                super().__setattr__(name, value)


for _name, _field in (dict(zip(_GAME_OPTIONS, _GAME_OPTIONS, strict=True)) | {"max_cycles": "max_timestep"}).items():
    setattr(OptionAttributes, _name, property(attrgetter(f"config.{_field}")))


class ForwardedOptions(OptionAttributes):
    """For a wrapper or an adapter, whose options, seeds and lock are those of the environment inside it."""

    @property
    def _inner(self) -> Any:
        raise NotImplementedError

    @property
    def _simulation(self) -> Simulation:
        simulation: Simulation = self._inner._simulation
        return simulation

    @property
    def config(self) -> Config:
        """Every option, with the defaults filled in."""
        return self._simulation.config

    def _declare_spaces(self) -> None:
        """Copy the inner environment's, which a longer episode or a first start widens."""

    def _assign_option(self, name: str, value: Any) -> None:
        if name in ("autoreset_mode", "copy"):
            raise FixedOptionError(f"{type(self).__name__} does not take {name}; use BoxJumpVectorEnv itself.")
        if name == "num_envs":  # an adapter may count them in its own way
            if getattr(self, name, value) != value:
                raise refuse_assignment(name, value)
            vars(self)[name] = value
        else:
            setattr(self._inner, name, value)
        if name in ("max_timestep", "max_cycles"):
            self._declare_spaces()


def _forward(name: str) -> property:
    return property(attrgetter(f"_inner.{name}"), lambda self, value: setattr(self._inner, name, value))


for _name in (*_INTERFACE_OPTIONS, "observation_names", "worlds", "threads", "np_random", "np_random_seed"):
    setattr(ForwardedOptions, _name, _forward(_name))
