"""What a simulation asks of whatever moves its worlds."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxjump.step import Outcome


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

    def save(self, worlds: NDArray[np.intp]) -> list[Any]:
        """Whatever the engine knows of these worlds that the state does not hold."""
        return []

    def load(self, saved: list[Any]) -> None:  # noqa: B027
        """Take back what `save` gave."""
