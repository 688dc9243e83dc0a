"""Options as attributes. Reading one gives its value; assigning one takes effect or is refused."""

from dataclasses import fields
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from boxjump.config import Config

_GAME_OPTIONS = [field.name for field in fields(Config)]
# An adapter passes these on to its environment.
FORWARDED_OPTIONS = frozenset([*_GAME_OPTIONS, "max_cycles", "render_mode", "unbounded_observations", "threads"])
OPTIONS = FORWARDED_OPTIONS | {"num_envs", "device", "autoreset_mode", "copy"}


class FixedOptionError(AttributeError, ValueError):
    """An AttributeError, as for any read-only attribute, and a ValueError like every other bad option."""


def refuse_assignment(name: str, value: Any) -> FixedOptionError:
    return FixedOptionError(
        f"{name} cannot be set to {value!r} once the environment is made; make a new one with {name}={value!r}."
    )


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
    """For a wrapper or an adapter, whose options are those of the environment inside it."""

    @property
    def _inner(self) -> Any:
        raise NotImplementedError

    @property
    def config(self) -> Config:
        """Every option, with the defaults filled in."""
        config: Config = self._inner.config
        return config

    def _declare_spaces(self) -> None:
        """Copy the inner environment's, which a longer episode widens."""

    def _assign_option(self, name: str, value: Any) -> None:
        if name in ("autoreset_mode", "copy"):
            raise FixedOptionError(f"{type(self).__name__} does not take {name}; use BoxJumpVectorEnv itself.")
        if name in FORWARDED_OPTIONS:
            setattr(self._inner, name, value)
        elif name in vars(self) and vars(self)[name] != value:
            raise refuse_assignment(name, value)
        if name in ("max_timestep", "max_cycles"):
            self._declare_spaces()
        elif name not in _GAME_OPTIONS:
            super(OptionAttributes, self).__setattr__(name, value)
