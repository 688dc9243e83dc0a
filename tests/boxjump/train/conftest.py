import pytest


@pytest.fixture(scope="module")
def quick_jax():
    """JAX, compiling without optimisation: these networks are so small that compiling is nearly all of the time."""
    jax, *_ = (pytest.importorskip(name, reason="needs the train extra") for name in ("jax", "optax", "tensorboardX"))
    jax.config.update("jax_disable_most_optimizations", True)
    yield jax
    jax.config.update("jax_disable_most_optimizations", False)
