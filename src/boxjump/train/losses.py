"""Losses, as pure functions. Each gives a loss for every entry of its arguments."""

import jax
import jax.numpy as jnp
import optax
from jax import Array

HUBER_LIMIT = 2.0  # errors beyond this many boxes, such as a fall's penalty, pull no harder


def taken(scores: Array, choices: Array) -> Array:
    """The score of each choice. A masked sum, since the gradient of a gather is slow on a CPU."""
    return (scores * jax.nn.one_hot(choices, scores.shape[-1], dtype=scores.dtype)).sum(axis=-1)


def clipped_surrogate(log_chance: Array, old_log_chance: Array, advantage: Array, clip: float) -> Array:
    """PPO's loss: equation 7 of Schulman et al. (2017), negated."""
    ratio = jnp.exp(log_chance - old_log_chance)
    return -jnp.minimum(ratio * advantage, jnp.clip(ratio, 1 - clip, 1 + clip) * advantage)


def entropy(log_chances: Array) -> Array:
    """In nats, over the last axis."""
    return -(jnp.exp(log_chances) * log_chances).sum(axis=-1)


def value_loss(value: Array, target: Array) -> Array:
    return jnp.asarray(optax.huber_loss(value, target, delta=HUBER_LIMIT))
