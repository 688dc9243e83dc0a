"""What a simulation asks of whatever moves its worlds."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxjump.kernels.simd import entry_point
from boxjump.kernels.step import Outcome


def _pick(rows: NDArray[np.float32], places: NDArray[np.uint32], picked: NDArray[np.float32]) -> None:
    """Compiled, as TorchRL needs it at every step, and NumPy's copy of such short runs is slower."""
    for world in range(len(rows)):
        row, target = rows[world], picked[world]
        for index in range(len(places)):
            target[index] = row[places[index]]


class Engine(ABC):
    torn = False  # a step was given up with only some worlds moved

    @abstractmethod
    def play(self, outcome: Outcome, actions: Any) -> None:
        """Take a step with `actions`, which are known to be valid."""

    def try_to_play(self, outcome: Outcome, actions: Any, given: Any) -> bool:
        """Copy `given` into `actions` and play them, if the engine can check them quickly and they are valid."""
        return False

    @abstractmethod
    def restart(self, outcome: Outcome, actions: Any) -> None:
        """Begin the episodes marked `restart`, and observe every world."""

    def pick(self, obs: Any, places: Any, picked: Any) -> None:
        """Fill each world's row of `picked` from `places` in its flattened observations."""
        arguments = obs.reshape(len(obs), -1), places, picked
        entry_point(_pick, "the global state", *arguments, announce=False).call(*arguments)

    def save(self, worlds: NDArray[np.intp]) -> list[Any]:
        """Whatever the engine knows of these worlds that the state does not hold."""
        return []

    def load(self, saved: list[Any]) -> None:  # noqa: B027
        """Take back what `save` gave."""
