"""PyTorch, JAX and CuPy drive the batch, each on a stream other than ours."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np
import pytest
from helpers import random_actions

from boxjump import BoxJumpVectorEnv

WORLDS, BOXES, STEPS = 8192, 16, 30


class Library(NamedTuple):
    share: Callable
    upload: Callable
    download: Callable
    address: Callable
    ones: Callable
    stream: AbstractContextManager


def _torch():
    torch = pytest.importorskip("torch", reason="needs PyTorch")
    if not torch.cuda.is_available():
        pytest.skip("needs PyTorch built for CUDA")
    return Library(
        torch.from_dlpack,
        lambda values: torch.as_tensor(values, device="cuda"),
        lambda array: array.cpu().numpy(),
        lambda array: array.data_ptr(),
        lambda shape: torch.ones(shape, device="cuda"),
        torch.cuda.stream(torch.cuda.Stream()),
    )


def _jax():
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax", reason="needs JAX")
    if jax.default_backend() != "gpu":
        pytest.skip("needs JAX built for CUDA")
    share, upload, ones = jax.dlpack.from_dlpack, jax.numpy.asarray, jax.numpy.ones
    return Library(share, upload, np.asarray, lambda array: array.unsafe_buffer_pointer(), ones, nullcontext())


def _cupy():
    cupy = pytest.importorskip("cupy", reason="needs CuPy")
    stream = cupy.cuda.Stream(non_blocking=True)
    return Library(cupy.from_dlpack, cupy.asarray, cupy.asnumpy, lambda array: array.data.ptr, cupy.ones, stream)


@pytest.fixture(params=[_torch, _jax, _cupy], ids=["torch", "jax", "cupy"])
def library(gpu, request):
    return request.param()


def test_observations_are_shared_and_not_copied(library):
    obs, _ = BoxJumpVectorEnv(4, device="cuda").reset(seed=0)
    shared = library.share(obs)
    assert library.address(shared) == obs.__cuda_array_interface__["data"][0]
    np.testing.assert_array_equal(library.download(shared), np.asarray(obs))


def test_observations_are_copied_if_asked(library):
    obs, _ = BoxJumpVectorEnv(4, device="cuda").reset(seed=0)
    with library.stream:
        copied = library.share(obs, copy=True)
        assert library.address(copied) != obs.__cuda_array_interface__["data"][0]
        np.testing.assert_array_equal(library.download(copied), np.asarray(obs))


def test_a_loop_that_never_waits_plays_as_one_through_the_host_does(library):
    plans = random_actions(STEPS, WORLDS, BOXES).astype(np.int32)
    direct, through_host = (BoxJumpVectorEnv(WORLDS, num_boxes=BOXES, device="cuda") for _ in range(2))
    direct.reset(seed=0)
    through_host.reset(seed=0)
    expected = sum(np.asarray(through_host.step(actions)[0]) for actions in plans)
    with library.stream:
        on_gpu, ballast, total = library.upload(plans), library.ones((4096, 4096)), 0
        for step in range(STEPS):
            late = (ballast @ ballast)[0, 0] > 0  # so that the actions are unwritten when `step` is called
            total = total + library.share(direct.step(on_gpu[step] * late)[0])
        np.testing.assert_array_equal(library.download(total), expected)
