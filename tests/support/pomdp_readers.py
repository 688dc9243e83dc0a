"""Strict readers of .pomdp and .pomdpx files, and a solver for what they read. They share no code with BoxesWorld.

They handle any POMDP whose transitions and observations are certain, and fail on anything that SARSOP's parser is
known to reject or misread.
"""

import itertools
import math
import re
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

NUMBER = re.compile(r"-?\d+(\.\d+)?")
NAME = re.compile(r"[a-z][a-z0-9_]*")


class Model(NamedTuple):
    discount: float
    start: np.ndarray  # (states,)
    successor: np.ndarray  # (actions, states)
    observation: np.ndarray  # (actions, next states)
    reward: np.ndarray  # (actions, states)


def read(path):
    return {".pomdp": read_pomdp, ".pomdpx": read_pomdpx}[path.suffix.lower()](path)


def _number(text):
    assert NUMBER.fullmatch(text), text
    return float(text)


def read_pomdp(path):
    lines = (line for line in path.read_text("ascii").split("\n") if line and not line.startswith("#"))
    head = dict(line.split(": ") for line in itertools.islice(lines, 5))
    assert head["values"] == "reward"
    assert next(lines) == "start:"
    start = np.array([_number(word) for word in next(lines).split()])
    shape = int(head["actions"]), int(head["states"])
    certain = {"T:": np.full(shape, -1), "O:": np.full(shape, -1)}
    reward = np.zeros(shape)
    for line in lines:
        kind, action, _, state, _, *rest = line.split()
        cell = int(action), int(state)
        if kind == "R:":
            assert rest[:-1] == ["*", ":", "*"]
            reward[cell] = _number(rest[-1])
        else:
            assert (certain[kind][cell], rest[1:]) == (-1, ["1.0"])
            certain[kind][cell] = int(rest[0])
    for kind, count in (("T:", shape[1]), ("O:", int(head["observations"]))):
        assert 0 <= certain[kind].min() <= certain[kind].max() < count
    assert len(start) == shape[1]
    assert abs(math.fsum(start) - 1) < 1e-12
    return Model(_number(head["discount"]), start, certain["T:"], certain["O:"], reward)


def read_pomdpx(path):
    """Flat states count through the variables in the order declared, the first slowest."""
    root = ElementTree.fromstring(path.read_text("ascii"))
    values, before, after = {}, [], []
    for variable in root.find("Variable"):
        names = [variable.get(key) for key in ("vname", "vnamePrev", "vnameCurr") if variable.get(key)]
        listed = variable.findtext("ValueEnum", "").split()
        assert all(NAME.fullmatch(name) for name in names + listed)
        assert len(set(listed)) == len(listed)
        values |= dict.fromkeys(names, listed)
        if variable.tag == "StateVar":
            before.append(names[0])
            after.append(names[1])
    sizes = [len(values[name]) for name in before]
    act = root.find("Variable/ActionVar").get("vname")
    shape = len(values[act]), math.prod(sizes)
    digits = np.unravel_index(np.arange(shape[1]), sizes)
    index = {act: np.arange(shape[0])[:, None]} | dict(zip(before + after, digits * 2, strict=True))

    def tables(section):
        for element in root.find(section):
            parents = [name for name in element.findtext("Parent").split() if name != "null"]
            name = element.findtext("Var")
            table = _table(element, [values[axis] for axis in parents + [name] * (element.tag == "CondProb")])
            yield name, table, tuple(index[parent] for parent in parents)

    def certain(section):
        outcomes = {}
        for name, table, parents in tables(section):
            assert (table.max(axis=-1) == 1).all()
            outcomes[name] = np.broadcast_to(table.argmax(axis=-1)[parents], shape)
        return outcomes

    start = math.prod(table[(*parents, index[name])] for name, table, parents in tables("InitialStateBelief"))
    moved = certain("StateTransitionFunction")
    (observation,) = certain("ObsFunction").values()
    reward = sum(np.broadcast_to(table[parents], shape) for _, table, parents in tables("RewardFunction"))
    successor = np.ravel_multi_index([moved[name] for name in after], sizes)
    return Model(_number(root.findtext("Discount")), start, successor, observation, reward)


def _table(element, axes):
    table = np.zeros([len(axis) for axis in axes])
    written = np.zeros(table.shape, bool)
    for instance, numbers in element.find("Parameter"):
        words = list(zip(instance.text.split(), axes, strict=True))
        cells = tuple(slice(None) if word in ("*", "-") else axis.index(word) for word, axis in words)
        block = [len(axis) if word == "-" else 1 for word, axis in words if word in ("*", "-")]
        listed = np.eye(max(block)) if numbers.text == "identity" else [*map(_number, numbers.text.split())]
        assert not written[cells].any()
        table[cells], written[cells] = np.reshape(listed, block), True
    if element.tag == "CondProb":
        assert table.min() >= 0
        assert np.abs(table.sum(axis=-1) - 1).max() < 1e-12
    return table


def first_q_values(model):
    """Value iteration over every reachable belief."""
    support = np.flatnonzero(model.start)
    beliefs, numbers, rewards, edges, outcomes = [(support, model.start[support])], {}, [], [], {}

    def observe(action, reached, weights):
        """Yield the number of each belief that can follow, with its probability."""
        seen = model.observation[action, reached]
        for observation in set(seen.tolist()):
            fits = seen == observation
            prob = weights[fits].sum()
            belief = reached[fits], weights[fits] / prob
            if (belief[0] == belief[0][0]).all():
                belief = belief[0][:1], np.ones(1)
            target = numbers.setdefault((belief[0].tobytes(), belief[1].round(11).tobytes()), len(beliefs))
            if target == len(beliefs):
                beliefs.append(belief)
            yield target, prob

    for source, (states, weights) in enumerate(beliefs):
        rewards.append(model.reward[:, states] @ weights)
        rounded = weights.round(11).tobytes()
        for action, reached in enumerate(model.successor[:, states]):
            if (key := (action, reached.tobytes(), rounded)) not in outcomes:  # many beliefs lead to the same states
                outcomes[key] = list(observe(action, reached, weights))
            edges += [(source * len(model.reward) + action, *outcome) for outcome in outcomes[key]]
    pairs, targets, probs = map(np.array, zip(*edges, strict=True))
    rewards, value = np.array(rewards), np.zeros(len(beliefs))
    while True:
        q = rewards + model.discount * np.bincount(pairs, probs * value[targets]).reshape(rewards.shape)
        change, value = np.abs(q.max(axis=1) - value).max(), q.max(axis=1)
        if change < 1e-8 * (1 - model.discount):
            return q[0]
