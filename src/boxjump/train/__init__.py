"""Train a team. JAX, from the `train` extra, loads only when training starts."""

from boxjump.train.run import Progress, train
from boxjump.train.settings import LEARNERS, TrainSettings

__all__ = ["LEARNERS", "Progress", "TrainSettings", "train"]
