"""The plain game, as a task."""

from boxjump import Task


class Tower(Task):
    """Build the highest tower. The score is the best height."""

    name = "tower"
