"""A world, and its model: states, transitions, observations and rewards."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any, Literal

import numpy as np

from boxesworld._model.arrays import TAKE_COST, WorldArrays, move_cost
from boxesworld._model.description import ItemNames, build_arrays, check_list, check_table, check_text
from boxesworld._model.formatting import short_repr
from boxesworld._model.spaces import (
    TERMINAL,
    Action,
    Box,
    LazySequence,
    Move,
    Observation,
    Point,
    State,
    Take,
    from_digits,
    to_digits,
)
from boxesworld.belief import Belief

__all__ = ["Action", "Box", "BoxWorld", "Move", "Observation", "Point", "State", "Take"]

_REQUIRED_KEYS = ("items", "rewards", "boxes", "spawn")
_OPTIONAL_KEYS = ("discount", "take_at_spawn", "priors", "joint_prior", "name", "format")
FORMAT = 1  # the version of the description that `from_dict` reads


@dataclass(frozen=True, init=False, repr=False, eq=False)
class BoxWorld:
    """Boxes in the plane, each hiding one item. Immutable; two worlds are equal if all but their names are.

    `priors` gives each box a distribution over the items. `joint_prior` instead lists whole contents, as
    `{"contents": [...], "probability": p}`. With neither, every item is equally likely in every box.
    """

    items: tuple[str, ...]
    rewards: Mapping[str, float]
    boxes: tuple[Box, ...]
    spawn: Point
    discount: float
    take_at_spawn: Literal["stay", "end"]
    name: str | None
    arrays: WorldArrays  # for the package's own use
    _items: ItemNames

    def __init__(
        self,
        *,
        items: Sequence[str],
        rewards: Mapping[str, float],
        boxes: Sequence[Sequence[float]],
        spawn: Sequence[float],
        discount: float = 0.95,
        take_at_spawn: Literal["stay", "end"] = "stay",
        priors: Sequence[Mapping[str, float]] | None = None,
        joint_prior: Sequence[Mapping[str, Any]] | None = None,
        name: str | None = None,
    ) -> None:
        named = ItemNames(items)
        arrays = build_arrays(named, rewards, boxes, spawn, discount, take_at_spawn, priors, joint_prior)
        start, *positions = arrays.positions.tolist()
        vars(self).update(
            items=named.names,
            rewards=MappingProxyType(dict(zip(named.names, arrays.rewards.tolist(), strict=True))),
            boxes=tuple(Box(x, y) for x, y in positions),
            spawn=Point(*start),
            discount=arrays.discount,
            take_at_spawn="end" if arrays.take_at_spawn_ends else "stay",
            name=None if name is None else check_text(name, "name"),
            arrays=arrays,
            _items=named,
        )

    # The spaces

    @cached_property
    def actions(self) -> tuple[Action, ...]:
        return (*(Move(box) for box in range(1, len(self.boxes) + 1)), Take())

    @property
    def observations(self) -> tuple[Observation, ...]:
        return (*self.items, None)

    @cached_property
    def locations(self) -> tuple[Point, ...]:
        """The values of a state's fully observed part: the spawn, then the boxes."""
        return (self.spawn, *self.boxes)

    @cached_property
    def num_hidden_states(self) -> int:
        return int(len(self.items) ** len(self.boxes))

    @property
    def num_states(self) -> int:
        return len(self.locations) * self.num_hidden_states + 1

    @property
    def hidden_states(self) -> Sequence[tuple[str, ...]]:
        """The values of a state's hidden part, made on target. Box 1's item varies fastest."""
        return LazySequence(range(self.num_hidden_states), self._contents_at, self._contents_index)

    @property
    def states(self) -> Sequence[State]:
        """Every state, made on target. The contents vary fastest, then the location; the terminal state is last."""
        return LazySequence(range(self.num_states), self._state_at, self.state_index)

    def state_index(self, state: State) -> int:
        place = self._place(state)
        if place is None:
            return self.num_states - 1
        return place * self.num_hidden_states + self._contents_index(state.contents)

    def action_index(self, action: Action) -> int:
        if isinstance(action, Take):
            return len(self.boxes)
        if not isinstance(action, Move):
            raise ValueError(f"{short_repr(action)} is not an action; use Move(box) or Take().")
        if action.box > len(self.boxes):
            raise ValueError(f"{action!r} names no box; this world's are numbered from 1 to {len(self.boxes)}.")
        return action.box - 1

    def observation_index(self, observation: Observation) -> int:
        return len(self.items) if observation is None else self._items.index(observation, "observation")

    # The model

    def initial_belief(self) -> Belief:
        return Belief(self)

    def is_terminal(self, state: State) -> bool:
        return self._place(state) is None

    def transition(self, state: State, action: Action) -> State:
        """The next state, which is certain."""
        place, index = self._place(state), self.action_index(action)
        if place is None:
            return TERMINAL
        if isinstance(action, Move):
            return State(self.boxes[index], state.contents)
        return TERMINAL if place or self.take_at_spawn == "end" else state

    def observation(self, action: Action, next_state: State) -> Observation:
        """What the action shows: an item after a Move, else None."""
        place, index = self._place(next_state), self.action_index(action)
        return None if place is None or isinstance(action, Take) else self._item_in(next_state, index + 1)

    def reward(self, state: State, action: Action) -> float:
        place, index = self._place(state), self.action_index(action)
        if place is None:
            return 0.0
        if isinstance(action, Move):
            return -move_cost(self.locations, place, index + 1)
        return (self.rewards[self._item_in(state, place)] if place else 0.0) - TAKE_COST

    # As plain data

    def to_dict(self) -> dict[str, Any]:
        """The constructor's keywords, as lists, dicts, strings and floats."""
        description: dict[str, Any] = {} if self.name is None else {"name": self.name}
        description |= {
            "items": list(self.items),
            "rewards": dict(self.rewards),
            "spawn": list(self.spawn),
            "discount": self.discount,
            "take_at_spawn": self.take_at_spawn,
            "boxes": [list(box) for box in self.boxes],
        }
        contents, probabilities = self.arrays.joint_contents, self.arrays.joint_probabilities
        if contents is not None and probabilities is not None:
            description["joint_prior"] = [
                {"contents": [self.items[item] for item in row], "probability": probability}
                for row, probability in zip(contents.tolist(), probabilities.tolist(), strict=True)
            ]
        elif np.any(self.arrays.priors != 1 / len(self.items)):
            description["priors"] = [
                {item: prob for item, prob in zip(self.items, row, strict=True) if prob}
                for row in self.arrays.priors.tolist()
            ]
        return description

    @classmethod
    def from_dict(cls, description: Mapping[str, Any]) -> "BoxWorld":
        """The world that a world file's keys describe."""
        # The version comes first: a later one may well have keys that this one does not know.
        for key, version in description.items() if isinstance(description, Mapping) else ():
            if str(key).strip().lower() == "format" and str(version).strip() not in (f"{FORMAT}", f"{FORMAT}.0"):
                raise ValueError(f"format: {short_repr(version)} is unknown; use {FORMAT}, or upgrade BoxesWorld.")
        fields = check_table(description, "", _REQUIRED_KEYS, _OPTIONAL_KEYS)
        fields.pop("format", None)
        return cls(**fields)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_dict, (self.to_dict(),)

    def __eq__(self, other: object) -> bool:
        return self._digest == other._digest if isinstance(other, BoxWorld) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._digest)

    def __repr__(self) -> str:
        name = "" if self.name is None else f" {short_repr(self.name)}"
        return (
            f"<BoxWorld{name}: boxes={len(self.boxes)}, items={short_repr(list(self.items))}, discount={self.discount}>"
        )

    @cached_property
    def _digest(self) -> bytes:
        """Beliefs compare their worlds all the time, which must not cost more in a large one."""
        arrays = self.arrays
        digest = hashlib.sha256(ascii((self.items, len(self.boxes), self.discount, self.take_at_spawn)).encode())
        for part in arrays.positions, arrays.rewards, arrays.priors, arrays.joint_contents, arrays.joint_probabilities:
            if part is not None:
                digest.update(part.tobytes())
        return digest.digest()

    @cached_property
    def _places(self) -> dict[Point, int]:
        return {location: place for place, location in enumerate(self.locations)}

    def _place(self, state: State) -> int | None:
        """0 for the spawn, a box's number, or None if terminal. Items are checked when read, to keep steps O(1)."""
        if not isinstance(state, State):
            raise ValueError(f"{short_repr(state)} is not a state; use State(location, contents).")
        if state == TERMINAL:
            return None
        if state.location not in self._places:
            raise ValueError(f"The location {state.location} is neither the spawn nor a box; see world.locations.")
        self._check_length(state.contents)
        return self._places[state.location]

    def _check_length(self, contents: Sequence[str]) -> None:
        if len(contents) != len(self.boxes):
            raise ValueError(f"contents: {len(contents):,} items for {len(self.boxes):,} boxes; give one for each box.")

    def _item_in(self, state: State, box: int) -> str:
        return self.items[self._items.index(state.contents[box - 1], f"contents, box {box}")]

    def _contents_index(self, contents: Sequence[str]) -> int:
        self._check_length(check_list(contents, "contents", "one item for each box"))
        return from_digits([self._items.index(item, "contents") for item in contents], len(self.items))

    def _contents_at(self, index: int) -> tuple[str, ...]:
        return tuple(self.items[item] for item in to_digits(index, len(self.items), len(self.boxes)))

    def _state_at(self, index: int) -> State:
        place, hidden = divmod(index, self.num_hidden_states)
        return TERMINAL if place == len(self.locations) else State(self.locations[place], self._contents_at(hidden))
