"""Runs on this machine. Each has a process of its own: in a pool, one that crashed would break them all."""

import json
import os
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT, Popen

import psutil

from _boxcommon.limits import available_cores
from boxjump.policies.user_code import import_task
from boxjump.sweep.grid import Run
from boxjump.sweep.runs import Outcome, run_folder, train_and_evaluate
from boxjump.train import TrainSettings

_POLL_SECONDS = 0.05
_SWEEP_POLL_SECONDS = 0.25  # how long a run may outlive a sweep that was killed


def run_locally(runs: Sequence[Run], output: Path, workers: int | None) -> Generator[Outcome]:
    """Yield each run as it ends, with `workers` at once; by default one per core. Closing this stops them."""
    workers = min(workers or available_cores(), len(runs))
    waiting, running = deque(runs), list[_Process]()
    try:
        while waiting or running:
            while waiting and len(running) < workers:
                running.append(_Process(waiting.popleft(), output, threads=max(1, available_cores() // workers)))
            time.sleep(_POLL_SECONDS)
            for process in [process for process in running if process.ended()]:
                running.remove(process)
                yield process.close()
    finally:
        for process in running:
            process.close()


class _Process:
    def __init__(self, run: Run, output: Path, threads: int) -> None:
        folder = os.fspath(run_folder(output, run))
        job = [run.settings.to_dict(), run.task_source, run.episodes, folder, threads, os.getpid()]
        self._run, self._lines = run, list[str]()
        self._child = Popen(
            [sys.executable, "-P", "-m", __name__, json.dumps(job)],
            # The threads are for NumPy's matrix products.
            env={"OMP_NUM_THREADS": str(threads)} | dict(os.environ) | {"PYTHONIOENCODING": "utf-8"},
            stdin=DEVNULL,
            stdout=PIPE,  # a file would lose the news that the disk is full
            stderr=STDOUT,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,  # only the sweep handles Ctrl-C
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # the same, on Windows
        )
        self._reader = threading.Thread(target=self._lines.extend, args=[self._child.stdout], daemon=True)
        self._reader.start()

    def ended(self) -> bool:
        return self._child.poll() is not None

    def close(self) -> Outcome:
        with self._child:
            self._child.kill()
            status = self._child.wait()
            self._reader.join()
        text = "".join(self._lines)
        if status not in (0, 1) or (status and not text.strip()):
            text += f"\nIts process died with status {status}; if memory ran out, lower --workers.\n"
        return Outcome(self._run, text if status else None)


def _exit_with_sweep(pid: int) -> None:
    """It polls, since on Windows a thread that waits on standard input stops SciPy's libraries from loading."""
    with suppress(psutil.NoSuchProcess):
        sweep = psutil.Process(pid)
        while sweep.is_running() and sweep.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_SWEEP_POLL_SECONDS)
    os._exit(1)


def _child_main() -> None:
    table, task_source, episodes, folder, threads, sweep_pid = json.loads(sys.argv[1])
    threading.Thread(target=_exit_with_sweep, args=[sweep_pid], daemon=True).start()
    settings = TrainSettings.from_dict(table, task=task_source and import_task(task_source))
    sys.exit(train_and_evaluate(Run(settings, episodes), Path(folder), threads))


if __name__ == "__main__":
    _child_main()
