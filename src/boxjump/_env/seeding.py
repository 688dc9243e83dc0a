"""Gymnasium's `np_random` and `np_random_seed`, for worlds whose own generators live in the compiled state."""

import numpy as np
from gymnasium.utils import seeding

UNKNOWN_SEED = -1  # as in Gymnasium


class Seeding:
    _np_random: np.random.Generator | None = None
    _np_random_seed: int | None = None
    _np_random_was_assigned = False

    @property
    def np_random(self) -> np.random.Generator:
        """A generator for wrappers, seeded by `reset`. Assign one, and the next reset draws its seed from it."""
        if self._np_random is None:  # no earlier, so that copies of a new environment differ
            self._np_random, seed = seeding.np_random()
            self._np_random_seed = self._np_random_seed or seed
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        if not isinstance(generator, np.random.Generator):
            raise ValueError(f"np_random={generator!r} is not allowed; use numpy.random.default_rng(seed).")
        self._np_random, self._np_random_seed, self._np_random_was_assigned = generator, UNKNOWN_SEED, True

    @property
    def np_random_seed(self) -> int:
        """The seed with which `reset` replays the episodes since the last seeding, or -1 if no one seed does."""
        if self._np_random_seed is None:
            self._np_random, self._np_random_seed = seeding.np_random()
        return self._np_random_seed

    def _choose_seed(self, seed: int | None, is_first_reset: bool) -> int | None:
        """The seed for a reset that was given `seed`. None lets the random streams go on."""
        was_assigned, self._np_random_was_assigned = self._np_random_was_assigned, False
        if seed is not None:
            self._np_random, self._np_random_seed = seeding.np_random(seed)
            return seed
        if was_assigned:
            return int(self.np_random.integers(2**63))
        return self.np_random_seed if is_first_reset and self.np_random_seed != UNKNOWN_SEED else None
