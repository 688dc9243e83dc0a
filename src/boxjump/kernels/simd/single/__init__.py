"""`boxjump.kernels.simd` with one lane, for a GPU, where each thread plays one world.

Tables keep the CPU's layout, so that neighbouring threads touch neighbouring memory: of each field, a thread uses the
element numbered by its own index. Importing this package needs numba-cuda.
"""

from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np
from numba.cuda import config

from boxjump import lanes
from boxjump.kernels.simd.target import LANES as THREADS_PER_ROW

SIMULATED = bool(config.ENABLE_CUDASIM)

if SIMULATED and not TYPE_CHECKING:
    from boxjump.kernels.simd.single import simulated as backend
else:
    from boxjump.kernels.simd.single import compiled as backend

_SHARED = ("allocate", "entry_point", "layout")

# What kernels get in place of `boxjump.kernels.simd`: its types and layouts, and the backend's form of each primitive.
API = ModuleType("boxjump.kernels.simd")
vars(API).update(
    {name: getattr(lanes if name in _SHARED or name[0].isupper() else backend, name) for name in lanes.__all__},
    LANES=1,
    # A block's lanes share these two on the CPU. Threads go their own ways, so each needs its own.
    BITS=lanes.FLAGS,
    INDEX=np.dtype((np.uint32, THREADS_PER_ROW)),
)

__all__ = ["API", "SIMULATED", "THREADS_PER_ROW", "backend"]
