"""What the search keeps: a table of every node's bounds, and the path from the root to the node in hand.

A node is the agent at a place, with a set of boxes open, having decided not to take the item there now. An *exact* node
also knows the boxes worth going back to. Its *relaxed twin* knows only the level of the best of them, and may fetch
that from the nearest open box, so many exact nodes share one twin, whose value is at least theirs.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxesworld.solver.compiling import entry_point, inlined
from boxesworld.solver.problem import Floats, Ints
from boxesworld.solver.routes import Route

# Nodes are told apart by 128-bit hashes. The chance that any two of a billion are confused is under 1e-20.
Key = tuple[Any, Any]
Records = NDArray[Any]
Record = Any

NODE = np.dtype(
    [("high", "u8"), ("low", "u8"), ("lower", "f8"), ("upper", "f8"), ("plan", "i4"), ("route", "i4"), ("tried", "i4")]
)
"""`low` is odd, or 0 in an empty slot. A relaxed node's `lower` is for its own game, and it has a route but no plan; an
exact node's `route` is the best one that it has followed, and `tried` is the last one that its twin offered."""

FRAME = np.dtype(
    [
        *((name, "u8") for name in ("open_high", "open_low")),  # the hash of the open set
        *((name, "f8") for name in ("enough", "tolerance")),  # it is done once upper <= max(enough, lower + tolerance)
        *((name, "i8") for name in ("slot", "place", "level", "opened")),
        *((name, "i8") for name in ("first", "last")),  # its fallbacks, in `Search.fallbacks`
        ("box", "i8"),  # the move being examined, or 0
        *((name, "?") for name in ("exact", "opened_place")),
    ],
    align=True,
)
OUTCOME = np.dtype([("lower", "f8"), ("upper", "f8"), ("base", "f8"), ("plan", "i8")])  # see outcomes.py

KEPT_CEILINGS = 48

OPEN_BOX, PLACE, LEVEL, FALLBACK = range(4)  # the kinds of fact that a key is made of


class Search(NamedTuple):
    nodes: Records  # a hash table of NODE, never full
    counts: NDArray[np.int64]  # nodes in use; work done
    plans: Ints
    frames: Records
    seen: Ints  # (places,): along the path, each open box's item; -1 for a closed box
    opened: Ints  # the open boxes, in order
    fallbacks: Ints  # the frames' lists, end to end
    outcomes: Records  # (items,)
    ceilings: Floats  # (frames, KEPT_CEILINGS): upper bounds already found for each frame's nearest moves
    route: Route
    scratch: Floats  # (3, places)


NODES_USED, WORK = range(2)


@inlined
def scramble(word: Any) -> Any:
    """SplitMix64's finaliser."""
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return word ^ word >> np.uint64(31)


@inlined
def with_fact(key: Key, kind: int, first: int, second: int) -> Key:
    """Add a fact to a key; the order of adding makes no difference."""
    word = np.uint64((second << 32 | first) << 2 | kind) * np.uint64(0x9E3779B97F4A7C15)
    return key[0] + scramble(word + np.uint64(1)), key[1] + scramble(word ^ np.uint64(0xD1B54A32D192ED03))


@inlined
def twin_key(open_set: Key, place: int, level: int) -> Key:
    return with_fact(open_set, LEVEL, place, level)


@inlined
def exact_key(open_set: Key, place: int, fallbacks: Ints) -> Key:
    key = with_fact(open_set, PLACE, place, 0)
    for index in range(0, len(fallbacks), 2):
        key = with_fact(key, FALLBACK, fallbacks[index], fallbacks[index + 1])
    return key


@inlined
def find(nodes: Records, key: Key) -> int:
    """The slot that holds this node, or the empty one where it belongs."""
    slot: Any = np.int64((key[0] >> np.uint64(32)) * np.uint64(len(nodes)) >> np.uint64(32))
    low = key[1] | np.uint64(1)
    while nodes[slot]["low"] != 0 and (nodes[slot]["low"] != low or nodes[slot]["high"] != key[0]):
        slot = slot + 1 if slot + 1 < len(nodes) else 0
    return slot  # type: ignore[no-any-return]


@inlined
def root_twin(search: Search) -> Record:
    root = search.frames[0]
    key = twin_key((root["open_high"], root["open_low"]), root["place"], root["level"])
    return search.nodes[find(search.nodes, key)]


@entry_point
def copy_nodes(old: Records, new: Records) -> None:
    for slot in range(len(old)):
        if old[slot]["low"] != 0:
            new[find(new, (old[slot]["high"], old[slot]["low"]))] = old[slot]
