"""The picture of an episode, after any number of its steps."""

from collections.abc import Iterator

import numpy as np

from boxesworld.belief import item_numbers
from boxesworld.plot.boxes import Contents, draw_places, outline_place
from boxesworld.plot.ground import draw_grid
from boxesworld.plot.layout import PAGE, lay_out
from boxesworld.plot.lettering import signed, titled
from boxesworld.plot.panel import ICON_X, RIGHT, ROW, Panel
from boxesworld.plot.route import Route
from boxesworld.plot.sheet import GREY, INK, ROUTE, TAKEN, Sheet
from boxesworld.plot.tokens import item_tokens
from boxesworld.simulation import History, discounted_sum
from boxesworld.values import Move
from boxesworld.wording import counted

_MOST_FRAMES = 30
_OVERVIEW_SIDE = 96  # points


class EpisodePicture:
    def __init__(self, history: History, turned: bool) -> None:
        self._history, self._world = history, history.world
        self._beliefs = [*(step.belief for step in history.steps), history.final_belief]
        self._places = [belief.box or 0 for belief in self._beliefs]
        self._layout = lay_out(self._world.arrays.positions, turned, sorted(set(self._places)))
        self._route = Route(self._layout, self._places[:-1] if history.terminated else self._places)
        self._tokens = item_tokens(self._world.items)

    def frames(self) -> Iterator[Sheet]:
        """From the start to the end. Steps that open a box get the frames first, if there are too few for all."""
        total = len(self._history.steps)
        counts = list(range(total + 1))
        if total >= _MOST_FRAMES:
            last_opening = max(map(self._places.index, set(self._places)))
            counts = counts[: last_opening + 5]
            picks = np.linspace(0, len(counts) - 1, _MOST_FRAMES - 1).round().astype(int)
            counts = sorted({*(counts[pick] for pick in picks), total})
        return map(self.after, counts)

    def after(self, steps: int) -> Sheet:
        """The last picture also shows, faintly, what the agent never saw."""
        layout, belief, finished = self._layout, self._beliefs[steps], steps == len(self._history.steps)
        truth = item_numbers(self._world, self._history.contents) if finished and layout.detailed else None
        contents = Contents(self._tokens, self._world.arrays.rewards, belief.marginals(), truth)
        sheet = Sheet(*PAGE)
        sheet.heading(titled(self._world.name, "an episode"), self._summary(steps))
        draw_grid(sheet, layout)
        draw_places(sheet, layout, contents)
        self._route.draw_arrows(sheet, steps)
        outline_place(sheet, layout, self._places[steps], TAKEN if belief.is_terminal else ROUTE)
        self._route.draw_numbers(sheet, steps)
        if belief.is_terminal and self._places[steps]:
            reach = layout.side / 2 + (8 if layout.detailed else 12)
            below_or_above = layout.centres[self._places[steps]] + np.array([(0, reach), (8, -reach)])
            x, y = max(below_or_above, key=self._route.clearance)
            sheet.badge(x, y, "taken", max(7, 3.5 + layout.side / 10), fill=TAKEN)
        panel = Panel(sheet)
        panel.items(contents)
        cropped = len(layout.boxes) < len(self._world.boxes)
        if cropped:
            panel.overview(layout, _OVERVIEW_SIDE)
        panel.section("Steps", "reward")
        self._list_steps(panel, steps, panel.rows_left - cropped * int(_OVERVIEW_SIDE / ROW + 1))
        return sheet

    def _summary(self, steps: int) -> str:
        history, total = self._history, len(self._history.steps)
        earned = discounted_sum((step.reward for step in history.steps[:steps]), self._world.discount)
        place = self._places[steps]
        if steps < total:
            progress = f"Step {steps:,} of {total:,}" if steps else "At the spawn"
        elif not history.terminated:
            progress = f"Nothing taken in {counted(total, 'step', 'steps')}"
        elif place:
            token = self._tokens[self._world.observation_index(history.contents[place - 1])]
            progress = f"Took {token.name} from box {place} at step {total:,}"
        else:
            progress = "Ended at the spawn with nothing"
        return f"{progress}  ·  discounted return {signed(earned)}"

    def _list_steps(self, panel: Panel, steps: int, rows: int) -> None:
        head = steps if steps <= rows else rows // 2
        for number in range(1, head + 1):
            self._list_step(panel, number)
        if head < steps:
            tail = rows - head - 1
            panel.row(f"{steps - head - tail:,} more steps", colour=GREY)
            for number in range(steps - tail + 1, steps + 1):
                self._list_step(panel, number)

    def _list_step(self, panel: Panel, number: int) -> None:
        step, place = self._history.steps[number - 1], self._places[number]
        moves, ends = isinstance(step.action, Move), self._beliefs[number].is_terminal
        if not moves:
            words = "take" if place else "take, at the spawn"
        elif place == self._places[number - 1]:
            words = f"wait at {place}"
        else:
            words = f"back to {place}" if place in step.belief.seen else f"open {place}"
        y = panel.row(words, signed(step.reward), TAKEN if ends else INK)
        panel.sheet.badge(ICON_X, y, str(number), 8 if number < 100 else 6.5, fill=TAKEN if ends else ROUTE)
        if place:
            item = self._world.observation_index(self._history.contents[place - 1])
            self._tokens[item].draw(panel.sheet, RIGHT - 58, y, 8)
