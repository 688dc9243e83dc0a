"""A scripted team to start your own from. Needs no extra.

boxjump eval examples/my_team.py:act
"""

import numpy as np

LEFT, RIGHT, JUMP = 1, 2, 3


def act(observations):
    """Hop towards the middle. Observations are (worlds, boxes, values), and actions (worlds, boxes)."""
    x, stable = observations[..., 0], observations[..., 10]
    return np.where(stable == 1, JUMP, np.where(x < 0.5, RIGHT, LEFT))
