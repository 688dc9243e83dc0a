"""`boxjump tasks`: list the built-in tasks, or check one."""

import inspect
from typing import Annotated

from _boxcommon.text import print_line
from boxjump.cli import options as flags
from boxjump.cli.games import GameFlags
from boxjump.cli.options import TASK_HELP, option
from boxjump.policies.stored_task import store_task
from boxjump.tasks import TASK_NAMES
from boxjump.tasks.lookup import find_task


def tasks(
    check: Annotated[str | None, option("NAME", f"Try this task for mistakes instead. {TASK_HELP}")] = None,
    task_parameters: flags.TaskParameters = None,
    boxes: flags.Boxes = None,
    fixed_rotation: flags.FixedRotation = False,
    steps: Annotated[int | None, option("N", "Steps in each trial episode. By default, a few dozen.", min=1)] = None,
    engine: flags.Engine = None,
    settings: flags.Settings = None,
) -> None:
    """List the built-in tasks, or check a task for mistakes.

    The check plays a few short episodes at random, to try shapes, bounds, seeding, independence of the batch, and
    snapshots.
    """
    game = GameFlags(check, task_parameters, boxes, fixed_rotation, steps, engine, settings)
    if check is not None:
        from boxjump.task_checker import check_task

        options = game.options()
        check_task(**options)
        print_line(f"The task {store_task(options['task'])} passed every check, with {options['num_boxes']} boxes.")
    elif game != GameFlags():
        raise ValueError("These flags are for checking a task; add --check NAME, or leave them out.")
    else:
        width = max(map(len, TASK_NAMES))
        for name in TASK_NAMES:
            task = find_task(name)
            print(f"{name:{width}}  v{task.version}  {(inspect.getdoc(task) or '').splitlines()[0]}")
