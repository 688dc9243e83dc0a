"""The step on a GPU: the same sources, compiled with one lane, so that each thread steps one world.

Tables keep the CPU's layout, so that neighbouring threads touch neighbouring memory: of each field, a thread uses the
element numbered by its own index. These modules need numba-cuda.
"""
