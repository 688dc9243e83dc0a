"""How much memory a batch needs, so that one too large is refused before anything is allocated."""

import psutil

from boxjump.config import Config
from boxjump.kernels.game.observation_layout import ObservationLayout
from boxjump.kernels.simd import LANES
from boxjump.kernels.state import State


def bytes_needed(config: Config, num_worlds: int) -> int:
    """The state, the actions, and the results of two steps: the caller still holds one while the next is made."""
    results = config.num_boxes * (4 * ObservationLayout(config).size + 8) + 14
    state = -(-num_worlds // LANES) * State.bytes_per_block(config.num_boxes)
    per_world = 4 * config.num_boxes + 2 * results
    if config.engine == "box2d":  # a b2World holds a 100 KB stack; and an episode's moves are kept, for snapshots
        moves = min(config.max_timestep, 10_000) * config.physics_steps_per_action
        per_world += 110_000 + 2_000 * config.num_boxes + moves * (12 * config.num_boxes + 150)
    return state + num_worlds * per_world


def check_memory(config: Config, num_worlds: int) -> None:
    # The batch's observation space keeps four more arrays of the observations' shape: two of floats, two of flags.
    needed = bytes_needed(config, num_worlds) + 10 * num_worlds * config.num_boxes * ObservationLayout(config).size
    if needed > 1 << 26 and needed > (available := psutil.virtual_memory().available):
        raise BatchTooLargeError(
            f"num_envs={num_worlds} with num_boxes={config.num_boxes} needs about {needed / 1e9:,.1f} GB of memory, "
            f"and {available / 1e9:,.1f} GB is available; use at most about {num_worlds * available // needed} worlds, "
            "or fewer boxes."
        )


class BatchTooLargeError(ValueError, MemoryError):
    """Refused before anything is allocated."""
