"""A run's metrics, as CSV and for TensorBoard. Both are rebuilt from the checkpoint, so no round appears twice."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from _boxcommon.files import write_text
from _boxcommon.tables import csv_text
from boxjump.train.checkpoint import Metrics


def write_csv(path: Path, history: Sequence[Metrics]) -> None:
    rows = [{name: f"{value:.6g}" if value % 1 else int(value) for name, value in row.items()} for row in history]
    write_text(path, csv_text(rows))


@contextmanager
def tensorboard_log(folder: Path, history: Sequence[Metrics]) -> Iterator[Callable[[Metrics], None]]:
    """Start the folder's events afresh from `history`, and yield a function that logs one more round."""
    from tensorboardX import FileWriter
    from tensorboardX.summary import scalar

    for earlier in folder.glob("events.out.tfevents.*"):
        earlier.unlink()
    with closing(FileWriter(str(folder), flush_secs=10)) as writer:

        def log(row: Metrics) -> None:
            for name, value in row.items():
                if name not in ("round", "world_steps"):
                    writer.add_summary(scalar(name, value), int(row["world_steps"]))

        for row in history:
            log(row)
        yield log
