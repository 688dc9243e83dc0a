"""Box Jump in the forms that trainers expect. Each adapter holds a batch, and imports its own library."""

from typing import Any

from boxjump.vector_env import BoxJumpVectorEnv


def make_batch(adapter: object, options: dict[str, Any], **needed: Any) -> BoxJumpVectorEnv:
    """A batch with the user's `options`, which may not touch those that the adapter depends on."""
    needed |= {"device": "cpu", "copy": True}
    for name in needed:
        if name in options:
            raise ValueError(f"{type(adapter).__name__} sets {name} itself; leave out {name}={options[name]!r}.")
    return BoxJumpVectorEnv(**needed, **options)
