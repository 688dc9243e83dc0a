"""Runs on this machine. Each has a process of its own: in a pool, one that crashed would break them all."""

import json
import os
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Generator, Sequence
from pathlib import Path
from subprocess import PIPE, Popen

from _boxcommon.limits import available_cores
from boxjump.sweep.grid import Run
from boxjump.sweep.runs import Outcome, run_folder, train_and_evaluate
from boxjump.train import TrainSettings

_POLL_SECONDS = 0.05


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
        self._run, self._output = run, tempfile.TemporaryFile()  # noqa: SIM115 - `close` does
        job = [run.settings.to_dict(), run.episodes, os.fspath(run_folder(output, run)), threads]
        self._child = Popen(
            [sys.executable, "-P", "-m", __name__, json.dumps(job)],
            env={"OMP_NUM_THREADS": str(threads)} | dict(os.environ),  # for NumPy's matrix products
            stdin=PIPE,
            stdout=self._output,
            stderr=self._output,
            start_new_session=True,  # only the sweep handles Ctrl-C
        )

    def ended(self) -> bool:
        return self._child.poll() is not None

    def close(self) -> Outcome:
        with self._child, self._output:
            self._child.kill()
            status = self._child.wait()
            self._output.seek(0)
            text = self._output.read().decode(errors="replace")
        if status not in (0, 1) or (status and not text.strip()):
            text += f"\nIts process died with status {status}; if memory ran out, lower --workers.\n"
        return Outcome(self._run, text if status else None)


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the sweep's end of the pipe closes, however the sweep died
    os._exit(1)


def _child_main() -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    settings, episodes, folder, threads = json.loads(sys.argv[1])
    sys.exit(train_and_evaluate(Run(TrainSettings.from_dict(settings), episodes), Path(folder), threads))


if __name__ == "__main__":
    _child_main()
