"""Pictures of worlds, episodes and policies. Matplotlib loads when the first one is drawn."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from _boxcommon.files import check_writable

if TYPE_CHECKING:
    from boxesworld._model.spaces import State
    from boxesworld.belief import Belief
    from boxesworld.plot.tree import WorldPolicy
    from boxesworld.simulation import History
    from boxesworld.world import BoxWorld

__all__ = ["plot_policy", "plot_trajectory", "plot_world"]

IMAGE_SUFFIXES = (".png", ".svg")
EPISODE_SUFFIXES = (*IMAGE_SUFFIXES, ".gif")
MAX_TREE_DEPTH = 20  # levels of a decision tree


def plot_world(
    world: "BoxWorld",
    path: str | os.PathLike[str],
    *,
    state: "State | None" = None,
    belief: "Belief | None" = None,
    turned: bool = False,
) -> None:
    """Draw the spawn, the boxes and their distances, as a PNG or SVG.

    The boxes show their contents in `state`, or what `belief` expects of them; by default, the prior. Given both, the
    contents that the belief is uncertain of are faint. `turned` turns the map 45 degrees anticlockwise.
    """
    check_picture_path(path, IMAGE_SUFFIXES)
    from boxesworld.plot.world import draw_world

    draw_world(world, state, belief, turned).save(path)


def plot_trajectory(history: "History", path: str | os.PathLike[str], *, turned: bool = False) -> None:
    """Draw an episode's numbered moves, what it saw and what it took: as a PNG or SVG, or step by step as a GIF."""
    suffix = check_picture_path(path, EPISODE_SUFFIXES)
    from boxesworld.plot.episode import EpisodePicture

    picture = EpisodePicture(history, turned)
    if suffix == ".gif":
        from boxesworld.plot.canvas import write_gif

        write_gif(path, picture.frames())
    else:
        picture.after(len(history.steps)).save(path)


def plot_policy(policy: "WorldPolicy", path: str | os.PathLike[str], *, depth: int | None = None) -> None:
    """Draw the top of a policy as a decision tree, as a PNG or SVG.

    `depth` is the number of observations to follow along each branch; by default, as many as fit on a page, up to 4.
    Any function from a belief to an action will do, if it has its world as the attribute `world`.
    """
    check_picture_path(path, IMAGE_SUFFIXES)
    from _boxcommon.checks import check_whole
    from boxesworld.plot.tree import decision_tree, draw_tree

    tree = decision_tree(policy, None if depth is None else check_whole("depth", depth, 1, MAX_TREE_DEPTH))
    draw_tree(policy.world, tree).save(path)


def check_picture_path(path: str | os.PathLike[str], suffixes: tuple[str, ...]) -> str:
    """Return the suffix in lower case, or raise if it is not one of `suffixes` or the file cannot be written."""
    suffix = Path(path).suffix.lower()
    if suffix not in suffixes:
        reason = "only a trajectory can be a GIF" if suffix == ".gif" else "its suffix names no picture format"
        choices = f"{', '.join(suffixes[:-1])} or {suffixes[-1]}"
        raise ValueError(f"Cannot draw {os.fspath(path)!r}: {reason}; end the name in {choices}.")
    check_writable(path)
    return suffix
