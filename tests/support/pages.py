"""Reads the pages of the docs. Run this file to rewrite the observation table in the rules."""

import re
from pathlib import Path

from _boxcommon.files import write_text
from boxjump.config import make_config
from boxjump.kernels.game.observation_layout import (
    BODY_VALUES,
    NEIGHBOUR_VALUES,
    OPTIONAL_VALUES,
    OWN_BODY_VALUES,
    ObservationLayout,
)

ROOT = Path(__file__).parents[2]
RULES = ROOT / "docs/boxjump/rules.md"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def with_observation_table(text):
    """The text, with the table between its two marker comments made from the observation layout."""
    offsets = ObservationLayout(make_config()).offsets
    rows = ["| Index | Name | Value | Option |", "|---|---|---|---|"]
    for value in (*BODY_VALUES, *OPTIONAL_VALUES):
        option = value.option and f"`{value.option}`"
        rows.append(f"| {offsets.get(value.name, 'next')} | `{value.name}` | {value.meaning} | {option} |")
    for prefix, values in (("neighbour_i_", NEIGHBOUR_VALUES), ("body_", OWN_BODY_VALUES)):
        rows += [f"| next | `{prefix}{value.name}` | {value.meaning} | `{value.option}` |" for value in values]
    before, after = re.fullmatch(r"(.*<!-- observations.*?-->).*(<!-- end of observations -->.*)", text, re.S).groups()
    return "\n\n".join([before, "\n".join(rows), after])


if __name__ == "__main__":
    write_text(RULES, with_observation_table(RULES.read_text("utf-8")))
