"""A face for each mood. The pen's unit is the box's shorter side."""

from boxjump.render.moods import Mood
from boxjump.render.pen import Pen, arc
from boxjump.render.theme import INK, RED, WHITE

_LINE = 0.06
_SIDES = (-1, 1)


def draw_face(pen: Pen, mood: Mood, heading: int) -> None:
    """`heading` is -1, 0 or 1: the face looks the way that the box is going."""
    _FACES[mood](pen, 0.055 * heading)


def _calm(pen: Pen, glance: float) -> None:
    for side in _SIDES:
        pen.oval(glance + 0.17 * side - 0.07j, 0.055, 0.078, INK)
    pen.stroke(arc(glance + 0.07j, 0.13, 0.11, 0.1, 0.4), _LINE, INK)


def _wide_eyed(pen: Pen, glance: float) -> None:
    for side in _SIDES:
        eye = glance / 2 + 0.175 * side - 0.11j
        pen.oval(eye, 0.13, 0.145, WHITE)
        pen.oval(eye + 0.7 * glance - 0.025j, 0.062, 0.072, INK)
    pen.oval(glance / 2 + 0.2j, 0.07, 0.09, INK)


def _straining(pen: Pen, glance: float) -> None:
    for side in _SIDES:
        pen.stroke([0.27 * side - 0.17j, 0.11 * side - 0.08j, 0.27 * side + 0.01j], _LINE, INK)
    pen.stroke([-0.13 + 0.2j, 0.13 + 0.2j], 0.19, INK)
    pen.stroke([-0.13 + 0.2j, 0.13 + 0.2j], 0.085, WHITE)


def _beaming(pen: Pen, glance: float) -> None:
    for side in _SIDES:
        pen.stroke(arc(glance / 2 + 0.19 * side - 0.08j, 0.085, 0.1, 0.5, 1), _LINE, INK)
    pen.fill(arc(glance / 2 + 0.06j, 0.2, 0.24, 0, 0.5), INK)
    pen.oval(glance / 2 + 0.225j, 0.09, 0.05, RED)


_FACES = {Mood.RESTING: _calm, Mood.JUMPING: _wide_eyed, Mood.CARRYING: _straining, Mood.ON_TOP: _beaming}
