"""The five conditions, measured as benchmarks/suite.py does but on fewer episodes."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

TASKS = "mixed-tower", "ledge", "haul", "shape"


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "benchmarks")
    return import_module("suite")


def seeds(benchmark, count):
    return range(benchmark.EVALUATION_SEED, benchmark.EVALUATION_SEED + count)


@pytest.mark.parametrize("task", TASKS)
def test_the_shipped_team_beats_random_play(benchmark, task):
    trained, random = (
        benchmark.play(task, benchmark.named(name), seeds(benchmark, 32)).mean() for name in (f"mappo-{task}", "random")
    )
    assert trained > random + 0.25


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_the_conditions_hold(benchmark, task):
    scores = benchmark.measure(task, f"mappo-{task}", episodes=128, tries=4)
    assert [name for name, holds in benchmark.conditions(scores).items() if not holds] == []
    for name, team in benchmark.simple_teams(task).items():
        assert benchmark.play(task, team, seeds(benchmark, 64)).mean() < scores["trained"].mean() - 0.15, name


@pytest.mark.parametrize(
    ("changes", "failed"),
    [
        ({}, []),
        ({"random": 0.3}, ["Random play scores little"]),
        ({"best_try": 1.2}, ["Random play scores little"]),
        ({"trained": 0.3}, ["It can be learned"]),
        ({"trained": 0.92}, ["It is not solved"]),
        ({"best_try": 0.7}, ["It is not solved"]),
        ({"other_world": 0.45}, ["It needs eyes"]),
        ({"alone": 0.35}, ["It needs a team"]),
    ],
)
def test_each_condition_can_fail(benchmark, changes, failed):
    means = {"random": 0.1, "trained": 0.7, "best_try": 0.95, "other_world": 0.1, "alone": 0.1} | changes
    verdicts = benchmark.conditions({name: np.full(4, mean) for name, mean in means.items()})
    assert [name for name, holds in verdicts.items() if not holds] == failed


def test_replaying_actions_changes_nothing_where_the_worlds_are_alike(benchmark):
    script = benchmark.scripted(benchmark.SCRIPTS["shape"])
    own = benchmark.play("shape", script, [3, 3])
    assert own.min() > 0.5
    assert benchmark.play("shape", benchmark.in_another_world(script), [3, 3]).tolist() == own.tolist()
