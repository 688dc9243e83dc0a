"""Tasks: a changed start, observation, reward or ending, in plain NumPy. The built-in ones are in `boxjump.suite`."""

from boxjump.tasks.interface import Draw, Start, Task, TaskError, Worlds
from boxjump.tasks.lookup import TASK_NAMES, make_task

__all__ = ["TASK_NAMES", "Draw", "Start", "Task", "TaskError", "Worlds", "make_task"]
