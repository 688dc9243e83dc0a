"""Rotating boxes' contacts are solved in rows gathered from all of a block's worlds. That must change no result."""

import numpy as np
import pytest
from fidelity import hold, place

from boxjump import BoxJumpVectorEnv, load_policy
from boxjump.backends import cpu
from boxjump.kernels.physics import workspace
from boxjump.kernels.simd import LANES

WORLDS = LANES + 3


def played(policy, steps, **options):
    envs = BoxJumpVectorEnv(WORLDS, **options)
    play, seen = load_policy(policy, envs, seed=0), [envs.reset(seed=0)[0]]
    for _ in range(steps):
        seen.append(envs.step(play(seen[-1]))[0])
    fields = envs._simulation.state.save(np.arange(WORLDS))
    return {"observations": np.stack(seen).tobytes()} | {name: values.tobytes() for name, values in fields.items()}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("policy", "steps", "options"),
    [
        ("random", 400, {"num_boxes": 16}),
        ("crowd", 400, {"num_boxes": 16}),
        ("tower", 400, {"num_boxes": 16}),
        ("random", 100, {"num_boxes": 300, "spacing": 1.1, "random_spacing": 0.04}),  # hundreds of islands in a tile
        ("crowd", 300, {"num_boxes": 8, "task": "mixed-tower"}),
        ("crowd", 300, {"num_boxes": 8, "task": "ledge"}),
        ("random", 300, {"num_boxes": 8, "task": "haul"}),
    ],
)
def test_each_contact_in_its_own_row_gives_the_same_bytes(policy, steps, options, monkeypatch):
    compacted, describe = played(policy, steps, **options), cpu.describe_engine
    monkeypatch.setattr(workspace, "LANES", 1)  # as on a GPU
    monkeypatch.setattr(cpu, "describe_engine", lambda *form: f"{describe(*form)}, in place")
    assert "origin" not in workspace.solver_layouts(False, False)[1].names
    in_place = played(policy, steps, **options)
    assert [name for name in compacted if compacted[name] != in_place[name]] == []


@pytest.mark.parametrize("fixed", [False, True])
def test_many_stacks_converge_alike_alone_and_beside_a_world_that_joins_them_into_one_tile(fixed):
    """More islands than a word of the set holds, and more rows than the queue is shortened by at a time."""

    def play(worlds):
        envs, rng = BoxJumpVectorEnv(worlds, num_boxes=120, fixed_rotation=fixed), np.random.default_rng(0)
        envs.reset(seed=0)
        for world in range(worlds):
            place(envs, world, x=10 + 1.015 * np.arange(120), y=0.515)
        x = 10 + 3 * (np.arange(120) // 3) + rng.uniform(-0.3, 0.3, 120)
        place(envs, worlds - 1, x=x, y=0.515 + 1.015 * (np.arange(120) % 3), vx=rng.uniform(-2, 2, 120))
        return hold(envs, 0, 30)[-1]

    assert play(LANES).tobytes() == play(1).tobytes()


def test_a_pile_up_too_large_for_its_links_is_refused(monkeypatch):
    envs = BoxJumpVectorEnv(1, num_boxes=20)
    envs.reset(seed=0)
    place(envs, x=15 + np.linspace(-0.4, 0.4, 20), y=np.linspace(3, 3.8, 20))
    monkeypatch.setattr(cpu, "MAX_TABLE_BYTES", 100_000)
    with pytest.raises(MemoryError, match="let fewer boxes overlap"):
        hold(envs, 0, 1)
