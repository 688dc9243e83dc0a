import json
import pickle

import numpy as np
import pytest
from solver_checks import KINDS_AND_PRIORS, ROUNDING, policy_value, random_belief, random_world

from boxesworld.generate import generate_world, standard_example
from boxesworld.solver import load_policy, solve


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "policy.json"
    solve(standard_example()).policy.save(path)
    return path


def test_a_loaded_policy_keeps_its_world_and_its_value(saved):
    policy = load_policy(saved)
    assert policy.world == standard_example()
    assert policy_value(policy, standard_example().initial_belief()) == pytest.approx(14.613171, abs=2e-6)


@pytest.mark.parametrize(("kind", "joint"), KINDS_AND_PRIORS)
def test_a_loaded_policy_acts_as_the_saved_one(kind, joint, tmp_path):
    world, rng = random_world(kind, 0, joint), np.random.default_rng(0)
    for start in world.initial_belief(), random_belief(world, rng):
        solution = solve(world, belief=start)
        solution.policy.save(tmp_path / "policy.json")
        loaded = load_policy(tmp_path / "policy.json")
        assert policy_value(loaded, start) >= solution.lower - ROUNDING
        for belief in [start, *(random_belief(world, rng) for _ in range(3))]:
            assert loaded(belief) == solution.policy(belief)


def test_the_policy_of_a_large_world_survives_saving(tmp_path):
    world, rng = generate_world(200), np.random.default_rng(0)
    policy = solve(world, gap=0.1, time_limit=2).policy
    policy.save(tmp_path / "policy.json")
    loaded = load_policy(tmp_path / "policy.json")
    for _ in range(10):
        belief = world.initial_belief()
        for _ in range(20):
            action = policy(belief)
            assert loaded(belief) == action
            observations = list(belief.observation_probabilities(action))
            belief = belief.update(action, observations[rng.integers(len(observations))])
            if belief.is_terminal:
                break


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"[1, 2]",
        b"{}",
        b"[" * 100_000,
        b"\x89PNG\r\n\x1a\n\xff",
        pickle.dumps({"format": 1}),
        json.dumps(standard_example().to_dict() | {"format": 1}).encode(),
    ],
    ids=["empty", "list", "object", "nested", "picture", "pickle", "world file"],
)
def test_a_foreign_file_is_refused_by_name(content, tmp_path):
    (tmp_path / "other.json").write_bytes(content)
    with pytest.raises(ValueError, match=r"other\.json"):
        load_policy(tmp_path / "other.json")


def test_a_file_cut_short_is_refused_by_name(saved):
    saved.write_bytes(saved.read_bytes()[:-20])
    with pytest.raises(ValueError, match=r"policy\.json"):
        load_policy(saved)


def test_a_file_from_a_later_version_says_to_upgrade(saved):
    saved.write_text(json.dumps(json.loads(saved.read_text()) | {"format": 2, "actions": "of a new kind"}))
    with pytest.raises(ValueError, match=r"format 2.*upgrade"):
        load_policy(saved)


@pytest.mark.parametrize("key", ["world", "place", "seen", "actions", "successors"])
def test_a_missing_or_damaged_key_is_refused(saved, key):
    contents = json.loads(saved.read_text())
    whole = contents.pop(key)
    damaged = [None, "text", -1, 1.5, 10**30, [[]], [[9, 9]], {"a": 1}]
    if key in ("actions", "successors"):
        damaged += [[], whole[1:], *([wrong, *whole[1:]] for wrong in (-1, 10**6, 0.5, None))]
    for change in [{}, *({key: value} for value in damaged)]:
        saved.write_text(json.dumps(contents | change))
        with pytest.raises(ValueError, match=r"policy\.json.* is damaged"):
            load_policy(saved)


def test_a_missing_file_or_folder_is_named(saved):
    with pytest.raises(OSError, match="absent"):
        load_policy(saved.with_name("absent.json"))
    with pytest.raises(OSError, match="absent"):
        load_policy(saved).save(saved.parent / "absent" / "policy.json")
