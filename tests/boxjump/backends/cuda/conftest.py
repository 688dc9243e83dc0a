import pytest

from boxjump.backends.cuda import NoGpuError, require_gpu


@pytest.fixture(scope="session")
def gpu():
    """The driver's module, for a real GPU, the simulator or the stand-in."""
    try:
        require_gpu()
    except (ImportError, NoGpuError) as error:
        pytest.skip("needs an NVIDIA GPU" if isinstance(error, NoGpuError) else "needs the cuda extra and a GPU")
    from boxjump.backends.cuda import driver

    return driver
