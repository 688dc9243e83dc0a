"""What a `Simulation` asks of a backend."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

from _boxcommon.limits import available_memory
from boxjump.backends.arrays import Arrays
from boxjump.config import Config, Form
from boxjump.kernels.access import Motion, read_motion
from boxjump.kernels.game.observation_layout import ObservationLayout
from boxjump.kernels.state import State
from boxjump.kernels.step import Outputs, Params

OwnState = TypeVar("OwnState", bound=State)

_ALWAYS_FITS = 2**26  # bytes, below which asking the system would only slow a small environment's construction


class BatchTooLargeError(ValueError, MemoryError):
    """Refused before anything is allocated."""


class Backend(ABC, Generic[OwnState]):
    """Steps whichever state it is handed, and keeps none. Threads may call it at once, each with its own state.

    It checks nothing: the state must come from `new_state`, the params from the same options and form
    (`max_timestep` may differ), and the actions, masks and outputs from `arrays`.
    """

    def __init__(self, config: Config, form: Form, arrays: Arrays) -> None:
        self.config, self.form, self.arrays = config, form, arrays
        self.num_bodies = config.num_boxes + form.num_crates

    @abstractmethod
    def new_state(self, num_worlds: int) -> OwnState:
        """Worlds that have yet to be seeded and reset."""

    @abstractmethod
    def step(self, state: OwnState, params: Params, actions: Any, out: Outputs) -> None:
        """Step every world and fill in `out`. A world that was done is reset instead: next-step autoreset."""

    @abstractmethod
    def reset(self, state: OwnState, params: Params, mask: Any, out: Outputs) -> None:
        """Start new episodes in the worlds of `mask`, and observe at least those."""

    @abstractmethod
    def observe(self, state: OwnState, params: Params, out: Outputs) -> None:
        """Write every world's `obs` and `best_height`."""

    def step_and_read(self, state: OwnState, params: Params, actions: Any, out: Outputs) -> Motion:
        """`step`, for a task's hooks. A backend may do the two at once."""
        self.step(state, params, actions, out)
        return read_motion(state)

    def bytes_needed(self, num_worlds: int) -> int:
        """The state, the actions, and the results of two steps: the caller still holds one while the next is made."""
        boxes = self.config.num_boxes
        results = boxes * (4 * ObservationLayout(self.config, self.form).size + 8) + 14
        return State.bytes_needed(num_worlds, boxes, self.form) + num_worlds * (4 * boxes + 2 * results)

    def check_memory(self, num_worlds: int) -> None:
        # The batch's observation space keeps four more arrays of the observations' shape: two of floats, two of flags.
        space = 10 * num_worlds * self.config.num_boxes * ObservationLayout(self.config, self.form).size
        needed = self.bytes_needed(num_worlds) + space
        if needed > _ALWAYS_FITS and needed > (available := available_memory()):
            raise self._too_large(num_worlds, needed, available, "of memory", num_worlds * available // needed)

    def _too_large(self, num_worlds: int, needed: int, available: int, where: str, most: int | None) -> Exception:
        """`most` is how many worlds would fit."""
        return BatchTooLargeError(
            f"num_envs={num_worlds} with num_boxes={self.config.num_boxes} needs about {needed / 1e9:,.1f} GB "
            f"{where}, and {available / 1e9:,.1f} GB is available; "
            f"use {'' if most is None else f'at most about {most} worlds, or '}fewer boxes."
        )
