"""Means with confidence intervals."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    """A mean, whose 95 % confidence interval extends `margin` either side of it."""

    mean: float
    margin: float

    @property
    def low(self) -> float:
        return self.mean - self.margin

    @property
    def high(self) -> float:
        return self.mean + self.margin

    def __str__(self) -> str:
        return f"{self.mean:.2f}" if math.isnan(self.margin) else f"{self.mean:.2f} ± {self.margin:.2f}"


def estimate_mean(samples: ArrayLike) -> Estimate:
    """Student's t interval for the mean of independent samples. One sample shows no spread, so its margin is NaN."""
    from scipy.special import stdtrit

    values = np.asarray(samples, np.float64)
    if values.ndim != 1 or not len(values):
        raise ValueError(f"Cannot take the mean of samples of shape {values.shape}; give a list of one or more.")
    if len(values) == 1:
        return Estimate(float(values[0]), math.nan)
    standard_error = values.std(ddof=1) / math.sqrt(len(values))
    return Estimate(float(values.mean()), float(stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2) * standard_error))
