"""The batch on an NVIDIA GPU, a thread per world. Only `support` can be imported without numba-cuda."""
