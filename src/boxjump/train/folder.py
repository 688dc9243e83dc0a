"""The folder that holds a run."""

from pathlib import Path

from _boxcommon.files import write_text
from boxjump.policies.network import Network
from boxjump.policies.saved import POLICY, SavedPolicy, write_saved
from boxjump.train.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from boxjump.train.metrics import write_csv
from boxjump.train.settings import TrainSettings
from boxjump.train.toml_files import toml_text

CHECKPOINT, SETTINGS = "checkpoint.safetensors", "settings.toml"
METRICS, TENSORBOARD, CURVE, EPISODE = "metrics.csv", "tensorboard", "curve.png", "episode.gif"


def earlier_work(folder: Path, settings: TrainSettings) -> Checkpoint | None:
    """The checkpoint to resume from, if any. Raises if a run in this folder would replace what is not its own."""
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


def save_run(folder: Path, settings: TrainSettings, state: Checkpoint, network: Network) -> None:
    """The checkpoint goes first: every other file can be made again from it."""
    write_checkpoint(folder / CHECKPOINT, settings, state)
    if not (folder / SETTINGS).exists():
        write_text(folder / SETTINGS, toml_text(settings.to_dict()))
    if state.history:
        write_csv(folder / METRICS, state.history)
        write_saved(folder / POLICY, SavedPolicy(network, settings.hold, settings.view, settings.to_dict(), state.cost))
