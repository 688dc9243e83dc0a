"""A training run, and the folder that holds it."""

import math
import os
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import psutil

from boxjump.extras import missing_extra
from boxjump.files import atomic_write
from boxjump.policies.saved import Cost, SavedPolicy, write_saved
from boxjump.train.checkpoint import REMEDY, Checkpoint, Metrics, read_checkpoint, write_checkpoint
from boxjump.train.metrics import tensorboard_log, write_csv
from boxjump.train.settings import TrainSettings
from boxjump.train.toml_files import toml_text

if TYPE_CHECKING:
    from boxjump.train.trainer import Trainer

CHECKPOINT, POLICY, SETTINGS = "checkpoint.safetensors", "policy.safetensors", "settings.toml"
METRICS, TENSORBOARD, CURVE, EPISODE = "metrics.csv", "tensorboard", "curve.png", "episode.gif"
CHECKPOINT_SECONDS = 10.0  # about the most work that a kill can lose


class Progress(NamedTuple):
    """Where a run stands, after a round."""

    history: tuple[Metrics, ...]  # the rows of metrics.csv: one for each round, those before a resume included
    finished: bool
    cost: Cost
    policy: Path  # written at each checkpoint, and at the end


def train(
    settings: TrainSettings,
    directory: str | os.PathLike[str],
    *,
    threads: int | None = None,
    progress: Callable[[Progress], None] | None = None,
    seconds: float = math.inf,
    pictures: bool = True,
) -> Progress:
    """Train into `directory`, going on from its checkpoint if it has one, and return the final progress.

    `threads` is the batch's. `progress` is called after each round; if it raises, the run is saved and stops.
    It also stops, unfinished, after the round in which this call passes `seconds`. `pictures` adds the learning curve
    and a GIF once it has finished. Raises ValueError, with nothing changed, if the directory holds another run or a
    damaged checkpoint.
    """
    started = time.perf_counter(), time.process_time()
    if not isinstance(settings, TrainSettings):
        raise ValueError(f"train takes a TrainSettings, not a {type(settings).__name__}; use TrainSettings.from_dict.")
    _check_memory(settings)
    folder = Path(directory)
    resumed = _earlier_work(folder, settings)
    trainer = _make_trainer(settings, threads)
    state = resumed or Checkpoint(trainer.first_arrays, (), Cost())
    if _shapes(state) != _shapes(state._replace(arrays=trainer.first_arrays)):
        raise ValueError(f"The networks in {str(folder / CHECKPOINT)!r} do not fit {settings.learner}; {REMEDY}.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise type(error)(f"Cannot create {str(folder)!r}: {error.strerror}; choose another folder.") from None
    _save(folder, settings, trainer, state)

    earlier, saved_at = state.cost, time.perf_counter()
    with tensorboard_log(folder / TENSORBOARD, state.history) as log:
        try:
            for index in range(len(state.history), settings.rounds):
                arrays, figures = trainer.run_round(state.arrays, index)
                cost = Cost(
                    (index + 1) * settings.worlds * settings.episode_steps,
                    earlier.wall_seconds + time.perf_counter() - started[0],
                    earlier.cpu_seconds + time.process_time() - started[1],
                )
                row = {"round": index + 1, "world_steps": cost.world_steps, "seconds": cost.wall_seconds, **figures}
                state = Checkpoint(arrays, (*state.history, row), cost)
                log(row)
                if time.perf_counter() - saved_at > CHECKPOINT_SECONDS:
                    _save(folder, settings, trainer, state)
                    saved_at = time.perf_counter()
                if progress:
                    progress(_progress(folder, settings, state))
                if time.perf_counter() - started[0] >= seconds:
                    break
        finally:
            _save(folder, settings, trainer, state)
    result = _progress(folder, settings, state)
    if pictures and result.finished:
        from boxjump.train.pictures import draw_curve, record_episode

        draw_curve(folder / CURVE, settings, state.history)
        record_episode(folder / EPISODE, settings, folder / POLICY)
    return result


def _check_memory(settings: TrainSettings) -> None:
    env, inputs, decisions = settings.env, settings.view.size, settings.worlds * settings.decisions
    recorded = 6 * decisions * inputs  # observations and features, with the copies made on the way to a gradient
    activations = 8 * max(min(settings.minibatch, decisions), settings.worlds) * sum(settings.hidden)
    needed = 4 * env.num_boxes * (recorded + activations)
    if needed > (available := psutil.virtual_memory().available):
        raise ValueError(
            f"A round of worlds={settings.worlds}, num_boxes={env.num_boxes} and max_timestep={env.max_timestep} needs "
            f"about {needed / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is available; lower one of them."
        )


def _earlier_work(folder: Path, settings: TrainSettings) -> Checkpoint | None:
    if (folder / CHECKPOINT).exists():
        return read_checkpoint(folder / CHECKPOINT, settings)
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{str(folder)!r} is a file; name a folder to train into.")
    clashes = [name for name in (POLICY, METRICS, TENSORBOARD, CURVE, EPISODE) if (folder / name).exists()]
    if (folder / SETTINGS).exists() and not _holds(folder / SETTINGS, settings):
        clashes.append(SETTINGS)
    if clashes:
        raise ValueError(
            f"{str(folder)!r} has no {CHECKPOINT} to resume from, and a new run would replace its {clashes[0]}; "
            "train into another folder."
        )
    return None


def _holds(path: Path, settings: TrainSettings) -> bool:
    try:
        return TrainSettings.from_toml(path) == settings
    except ValueError:
        return False


def require_train_extra() -> None:
    if not all(map(find_spec, ("jax", "optax", "tensorboardX"))):
        raise missing_extra("Training", "train")


def _make_trainer(settings: TrainSettings, threads: int | None) -> "Trainer":
    require_train_extra()
    from boxjump.train.trainer import Trainer

    return Trainer(settings, threads)


def _shapes(state: Checkpoint) -> dict[str, object]:
    return {name: (array.shape, array.dtype) for name, array in state.arrays.items()}


def _save(folder: Path, settings: TrainSettings, trainer: "Trainer", state: Checkpoint) -> None:
    """The checkpoint goes first: every other file can be made again from it."""
    write_checkpoint(folder / CHECKPOINT, settings, state)
    if not (folder / SETTINGS).exists():
        with atomic_write(folder / SETTINGS) as file:
            file.write(toml_text(settings.to_dict()).encode())
    if state.history:
        write_csv(folder / METRICS, state.history)
        policy = SavedPolicy(
            trainer.network(state.arrays), settings.hold, settings.view, settings.to_dict(), state.cost
        )
        write_saved(folder / POLICY, policy)


def _progress(folder: Path, settings: TrainSettings, state: Checkpoint) -> Progress:
    return Progress(state.history, len(state.history) == settings.rounds, state.cost, folder / POLICY)
