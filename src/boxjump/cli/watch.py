"""`boxjump watch`: a team in a window, or recorded as a GIF."""

import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from boxjump.cli.game import Game, open_game
from boxjump.cli.options import (
    DEFAULT_BOXES,
    DEFAULT_STEPS,
    POLICY_HELP,
    Boxes,
    Engine,
    FixedRotation,
    Seed,
    Settings,
    Steps,
    game_options,
)
from boxjump.cli.outputs import IDLE_SECONDS, print_result, record_gif, screen_viewer

if TYPE_CHECKING:
    from boxjump.render.scene import Scene
    from boxjump.render.viewer import Viewer

_PAUSE_SECONDS = 1.0  # between episodes, to read the height


def watch(
    policy: Annotated[str, typer.Argument(metavar="POLICY", help=f"One of {POLICY_HELP}.")] = "crowd",
    record: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a GIF instead of opening a window. Needs no display.")
    ] = None,
    episodes: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Episodes to play. By default a window plays on, and a GIF has one."),
    ] = None,
    boxes: Boxes = DEFAULT_BOXES,
    fixed_rotation: FixedRotation = False,
    steps: Steps = DEFAULT_STEPS,
    seed: Seed = None,
    engine: Engine = None,
    settings: Settings = None,
) -> None:
    """Show a policy in a window, in real time, or record it as a GIF.

    Prints each episode's best height. Press Esc, or close the window, to stop.
    """
    options = game_options(boxes, fixed_rotation, steps, engine, settings)
    if record is None:
        with screen_viewer() as viewer, open_game(options, policy, seed) as game:
            _show(viewer, game, episodes, caption=policy)
    else:
        from boxjump.render.gif import check_gif_path

        check_gif_path(record)
        with open_game(options, policy, seed) as game:
            _record(record, game, episodes or 1, caption=policy)


def _show(viewer: "Viewer", game: Game, episodes: int | None, caption: str) -> None:
    from boxjump.render.readouts import Overlay

    overlay = Overlay(caption=caption)
    for episode in count(1) if episodes is None else range(1, episodes + 1):
        for scene in _with_pause(game.episode()):
            viewer.show(scene, overlay)
            if "escape" in viewer.read_keys().tapped or viewer.dismissed:
                return
        print_result(episode, game.scene.best_height)


def _with_pause(scenes: Iterator["Scene"]) -> Iterator["Scene"]:
    """The scenes, then the last again and again for a moment, which keeps the window answering."""
    for scene in scenes:
        yield scene
    until = time.monotonic() + _PAUSE_SECONDS
    while time.monotonic() < until:
        time.sleep(IDLE_SECONDS)
        yield scene


def _record(path: Path, game: Game, episodes: int, caption: str) -> None:
    heights = []

    def scenes() -> Iterator["Scene"]:
        for _ in range(episodes):
            yield from game.episode()
            heights.append(game.scene.best_height)

    record_gif(path, scenes(), episodes * (game.scene.max_timestep + 1), caption)
    for episode, height in enumerate(heights, 1):
        print_result(episode, height)
    print(f"Wrote {path}.")
