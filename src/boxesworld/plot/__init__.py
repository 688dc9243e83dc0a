"""Pictures of worlds, episodes and policies. Matplotlib loads when the first one is drawn."""

import os
from typing import TYPE_CHECKING

from boxesworld.plot.formats import ANIMATED, STILL, check_picture_path

if TYPE_CHECKING:
    from boxesworld.belief import Belief
    from boxesworld.plot.tree import WorldPolicy
    from boxesworld.simulation import History
    from boxesworld.values import State
    from boxesworld.world import BoxWorld

__all__ = ["plot_policy", "plot_trajectory", "plot_world"]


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
    contents that the belief is unsure of are faint. `turned` turns the map 45 degrees anticlockwise.
    """
    check_picture_path(path, STILL)
    from boxesworld.plot.world_picture import draw_world

    draw_world(world, state, belief, turned).save(path)


def plot_trajectory(history: "History", path: str | os.PathLike[str], *, turned: bool = False) -> None:
    """Draw an episode's numbered moves, what it saw and what it took: as a PNG or SVG, or step by step as a GIF."""
    suffix = check_picture_path(path, ANIMATED)
    from boxesworld.plot.episode_picture import EpisodePicture

    picture = EpisodePicture(history, turned)
    if suffix == ".gif":
        from boxesworld.plot.gif import write_gif

        write_gif(path, picture.frames())
    else:
        picture.after(len(history.steps)).save(path)


def plot_policy(policy: "WorldPolicy", path: str | os.PathLike[str], *, depth: int | None = None) -> None:
    """Draw the top of a policy as a decision tree, as a PNG or SVG.

    `depth` is the number of sightings to follow along each branch; by default, as many as fit on a page, up to 4.
    Any function from a belief to an action will do, if it has its world as the attribute `world`.
    """
    check_picture_path(path, STILL)
    from boxesworld.plot.tree import decision_tree
    from boxesworld.plot.tree_picture import draw_tree

    tree = decision_tree(policy, depth)
    draw_tree(policy.world, tree).save(path)
