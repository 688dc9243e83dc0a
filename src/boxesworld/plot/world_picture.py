"""The picture of a world."""

import numpy as np

from boxesworld.belief import Belief, item_numbers
from boxesworld.plot.boxes import Contents, draw_places, outline_place
from boxesworld.plot.ground import draw_distances, draw_grid
from boxesworld.plot.layout import PAGE, lay_out
from boxesworld.plot.lettering import titled
from boxesworld.plot.panel import ICON_X, Panel
from boxesworld.plot.sheet import ROUTE, Rectangle, Sheet
from boxesworld.plot.tokens import item_tokens
from boxesworld.values import State
from boxesworld.wording import counted
from boxesworld.world import BoxWorld


def draw_world(world: BoxWorld, state: State | None, belief: Belief | None, turned: bool) -> Sheet:
    contents = _contents(world, state, belief)
    agent = _agent_place(world, state, belief)
    layout = lay_out(world.arrays.positions, turned)
    sheet = Sheet(*PAGE)
    facts = [
        counted(len(world.boxes), "box", "boxes"),
        counted(len(world.items), "item", "items"),
        f"discount {world.discount:.10g}",
        *(["turned 45°"] if turned else []),
    ]
    subject = "contents" if state is not None else "belief" if belief is not None else "prior"
    sheet.heading(titled(world.name, f"the {subject}"), "  ·  ".join(facts))
    draw_grid(sheet, layout)
    if layout.detailed:
        draw_distances(sheet, layout, world.arrays.positions)
    draw_places(sheet, layout, contents)
    panel = Panel(sheet)
    panel.items(contents)
    panel.key(contents, layout)
    if agent:
        outline_place(sheet, layout, agent, ROUTE)
        y = panel.row(f"the agent, at box {agent}")
        sheet.rectangle(Rectangle.around(ICON_X, y, 12, 12), "none", edge=ROUTE, weight=2, radius=2)
    return sheet


def _contents(world: BoxWorld, state: State | None, belief: Belief | None) -> Contents:
    if belief is not None and belief.world != world:
        raise ValueError(f"The belief is about {belief.world!r}, another world; pass belief.world as the world.")
    if state is not None and world.is_terminal(state):
        raise ValueError("The terminal state has no contents to draw; pass a state from before the Take.")
    tokens, rewards = item_tokens(world.items), world.arrays.rewards
    truth = None if state is None else item_numbers(world, state.contents)
    if truth is not None and belief is None:
        return Contents(tokens, rewards, (truth[:, None] == np.arange(len(tokens))).astype(np.float64))
    chances = (belief or world.initial_belief()).marginals()
    if truth is not None and not (possible := chances[np.arange(len(truth)), truth]).all():
        box = int(possible.argmin()) + 1
        raise ValueError(
            f"The state has {world.items[truth[box - 1]]!r} in box {box}, which the belief rules out; "
            "pass a state and a belief from the same episode."
        )
    return Contents(tokens, rewards, chances, truth)


def _agent_place(world: BoxWorld, state: State | None, belief: Belief | None) -> int:
    if belief is not None:
        return belief.box or 0
    return 0 if state is None else world.locations.index(state.location)
