"""Fills Numba's cache with the kernels that most tests use, for the package named on the command line."""

import sys

if sys.argv[1] == "boxjump":
    from boxjump import BoxJumpVectorEnv

    for options in ({}, {"fixed_rotation": True}, {"engine": "box2d"}, {"include_body": True}):
        envs = BoxJumpVectorEnv(256, num_boxes=16, threads=2, **options)
        envs.reset(seed=0)
        envs.state()
else:
    from boxesworld.solver import warm_up

    warm_up()
