"""Fills Numba's cache with the kernels that most tests use."""

import boxesworld
import boxjump

for options in ({}, {"fixed_rotation": True}, {"engine": "box2d"}):
    boxjump.BoxJumpVectorEnv(256, num_boxes=16, threads=2, **options).reset(seed=0)
boxesworld.solve(boxesworld.BoxWorld(items=["a", "b"], rewards={"a": -1, "b": 9}, boxes=[(1, 3), (3, 1)], spawn=(1, 1)))
