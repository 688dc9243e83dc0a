"""`boxjump play`: a person steers one box among the team."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from boxjump.cli.game import Game, open_game
from boxjump.cli.options import (
    DEFAULT_BOXES,
    POLICY_HELP,
    Boxes,
    Engine,
    FixedRotation,
    Seed,
    Settings,
    Steps,
    game_options,
)
from boxjump.cli.outputs import IDLE_SECONDS, print_result, screen_viewer

if TYPE_CHECKING:
    from boxjump.render.viewer import Viewer

_STEERED_BOX = 0  # the one that lone-jumper moves, so under that policy the others keep still
_LEFT_KEYS, _RIGHT_KEYS, _JUMP_KEYS = {"left", "a"}, {"right", "d"}, {"up", "w", "space"}
_LEGEND = (
    ("Left / A", "left"),
    ("Right / D", "right"),
    ("Up / W / Space", "jump"),
    ("R", "restart"),
    ("Esc", "quit"),
)


def play(
    policy: Annotated[str, typer.Argument(metavar="POLICY", help=f"What the others do: {POLICY_HELP}.")] = "crowd",
    boxes: Boxes = DEFAULT_BOXES,
    fixed_rotation: FixedRotation = False,
    steps: Steps = 1200,
    seed: Seed = None,
    engine: Engine = None,
    settings: Settings = None,
) -> None:
    """Steer one box by keyboard among the others.

    Left and right arrows, or A and D, push. The up arrow, W or Space jumps. R restarts, and Esc quits.
    The clock starts with your first move.
    """
    options = game_options(boxes, fixed_rotation, steps, engine, settings)
    with screen_viewer() as viewer, open_game(options, policy, seed) as game:
        _take_turns(viewer, game, caption=f"you and {policy}")


def _take_turns(viewer: "Viewer", game: Game, caption: str) -> None:
    from boxjump.render.readouts import Overlay

    finished = 0
    while not viewer.dismissed:
        scene = game.scene
        viewer.show(scene, Overlay(caption=caption, notice=_notice(game), keys=_LEGEND, steered_box=_STEERED_BOX))
        keys = viewer.read_keys()
        down = keys.held | keys.tapped
        if "escape" in keys.tapped:
            return
        if "r" in keys.tapped:
            game.restart()
        elif game.is_over or (scene.steps_taken == 0 and not down & (_LEFT_KEYS | _RIGHT_KEYS | _JUMP_KEYS)):
            time.sleep(IDLE_SECONDS)
        else:
            game.step({_STEERED_BOX: choose_action(down, can_jump=bool(scene.stable[_STEERED_BOX]))})
            if game.is_over:
                finished += 1
                print_result(finished, game.scene.best_height)


def choose_action(keys_down: frozenset[str], can_jump: bool) -> int:
    """A box has one action a step, so a jump that would not fire gives way to steering."""
    from boxjump.policies.policy import IDLE, JUMP, LEFT, RIGHT

    if can_jump and keys_down & _JUMP_KEYS:
        return JUMP
    left, right = bool(keys_down & _LEFT_KEYS), bool(keys_down & _RIGHT_KEYS)
    return IDLE if left == right else LEFT if left else RIGHT


def _notice(game: Game) -> str:
    scene = game.scene
    if game.is_over:
        return f"Best height {scene.best_height:.2f}. Press R to play again"
    if not scene.in_play[_STEERED_BOX]:
        return "You fell. Press R to start again"
    return "Move or jump to start" if scene.steps_taken == 0 else ""
