"""Gymnasium's `np_random` and `np_random_seed`, for worlds whose own generators live in the compiled state."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

UNKNOWN_SEED = -1  # as in Gymnasium


class Seeding:
    _simulation: Any
    _np_random: np.random.Generator | None = None
    _np_random_seed: int | None = None
    _np_random_was_assigned = False

    @property
    def np_random(self) -> np.random.Generator:
        """A generator for wrappers, seeded by `reset`. Assign one, and the next episodes draw their seed from it."""
        if self._np_random is None:
            self._np_random = np.random.default_rng()
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        if not isinstance(generator, np.random.Generator):
            raise ValueError(f"np_random={generator!r} is not allowed; use numpy.random.default_rng(seed).")
        with self._simulation.lock:
            self._np_random, self._np_random_seed, self._np_random_was_assigned = generator, UNKNOWN_SEED, True
            self._seed_next_episodes(None)

    @property
    def np_random_seed(self) -> int:
        """The seed with which `reset` replays the episodes since the last seeding, or -1 if no one seed does."""
        with self._simulation.lock:
            if self._np_random_seed is None:  # no earlier, so that copies of a new environment differ
                self._np_random_seed = UNKNOWN_SEED if self._simulation.was_reset else secrets.randbits(128)
            return self._np_random_seed

    @contextmanager
    def _undoing_seed_on_error(self) -> Iterator[None]:
        saved = self._np_random, self._np_random_seed, self._np_random_was_assigned
        try:
            yield
        except BaseException:
            self._np_random, self._np_random_seed, self._np_random_was_assigned = saved
            raise

    def _seed_next_episodes(self, seed: int | None) -> None:
        """For a batch, where an episode may begin with no `reset` of every world."""

    def _choose_seed(self, seed: int | None) -> int | None:
        """The seed for a reset that was given `seed`. None lets the random streams go on."""
        was_assigned, self._np_random_was_assigned = self._np_random_was_assigned, False
        if seed is None and was_assigned:
            return int(self.np_random.integers(2**63))
        if seed is None and not self._simulation.was_reset and self.np_random_seed != UNKNOWN_SEED:
            seed = self.np_random_seed
        if seed is not None:
            self._np_random, self._np_random_seed = np.random.default_rng(seed), seed
        return seed
