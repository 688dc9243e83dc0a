import ast
import inspect
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import boxjump
from boxjump import BoxJumpVectorEnv, Start, TaskError, check_task, make_task

TASKS = "mixed-tower", "ledge", "haul", "shape"
each_task = pytest.mark.parametrize("task", TASKS)


def started(task, worlds=1, seed=0, **options):
    envs = BoxJumpVectorEnv(worlds, task=task, **{"num_boxes": 8} | options)
    envs.reset(seed=seed)
    return envs


def score_from(envs, steps=20, action=0, **start):
    """The score after a few steps from seed 0's start, with these fields replaced."""
    envs.reset(seed=0, options={"start": Start(**start)})
    for _ in range(steps):
        *_, info = envs.step(np.full(envs.action_space.shape, action))
    return info["score"]


@each_task
def test_a_task_is_a_short_file_on_the_public_interface(task):
    source = Path(inspect.getfile(type(make_task(task)))).read_text("utf-8")
    imports = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Import | ast.ImportFrom)]
    found = {(getattr(node, "module", None), alias.name) for node in imports for alias in node.names}
    assert found <= {(None, "numpy"), *(("boxjump", name) for name in boxjump.__all__)}
    assert len(source.splitlines()) < 130
    assert make_task(task).name == task


@each_task
@pytest.mark.parametrize("boxes", [1, 4, 8])
def test_a_task_passes_its_checks(task, boxes):
    check_task(task, num_boxes=boxes, max_timestep=15)


@pytest.mark.slow
@each_task
def test_a_task_passes_its_checks_with_fixed_boxes(task):
    check_task(task, num_boxes=8, fixed_rotation=True)


@each_task
@given(boxes=st.integers(1, 40), seed=st.integers(0, 10**6), size=st.sampled_from([0.5, 1]))
def test_any_team_starts_on_the_floor_with_nothing_scored(task, boxes, seed, size):
    envs = BoxJumpVectorEnv(16, task=task, num_boxes=boxes, box_width=size, box_height=size)
    observations, info = envs.reset(seed=seed)
    worlds = envs.worlds
    assert observations in envs.observation_space
    assert (abs(worlds.x - envs.arena_width / 2) + worlds.width / 2 <= envs.arena_width / 2).all()
    assert (worlds.stable == worlds.present).all()
    assert info["score"] == pytest.approx(0, abs=1e-6)


@each_task
def test_an_index_says_nothing_about_where_a_box_starts(task):
    leftmost = started(task, 200).worlds.x[:, :8].argmin(axis=1)
    assert np.bincount(leftmost, minlength=8).min() > 10


@each_task
def test_a_team_that_walks_off_the_floor_scores_nothing(task):
    envs = started(task, 8, max_timestep=1000)
    alone = {"platforms": []} if task == "ledge" else {}
    assert score_from(envs, 900, action=1, **alone) == pytest.approx(0, abs=1e-6)
    assert not envs.worlds.in_play[:, :8].all()


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        *((task, {"arena_width": 13}, "arena_width=13 cannot hold this team; use") for task in TASKS),
        *((task, {"num_boxes": 129}, "num_boxes=129 is too many") for task in ("ledge", "shape")),
        ("ledge", {"gravity": 0}, "gravity=0 leaves no ledge"),
        ("haul", {"friction": 0}, "friction=0 and gravity=10"),
        ("haul", {"gravity": 30}, "friction=0.8 and gravity=30"),
    ],
)
def test_a_game_that_cannot_work_is_refused(task, options, message):
    with pytest.raises(TaskError, match=message):
        started(task, **options)


def test_mixed_tower_scores_a_full_stack_1_and_a_jump_0():
    envs = started("mixed-tower")
    height = envs.worlds.height * envs.worlds.present
    y = np.cumsum(height + 0.015 * envs.worlds.present, axis=1) - height / 2
    assert score_from(envs, 60, x=15, y=y) == pytest.approx(1, abs=0.01)
    assert score_from(envs, 25, action=3) == pytest.approx(0, abs=1e-6)
    assert envs.worlds.best_height > 1.5


def test_ledge_counts_the_boxes_that_have_landed_on_it():
    envs = started("ledge")
    left, _, _, top = envs.worlds.platforms[0, 0]
    x, y = envs.worlds.x.copy(), envs.worlds.y.copy()
    x[0, :3], y[0, :3] = left + np.array([1, 3, 5]), top + np.array([0.52, 0.52, 5])
    assert score_from(envs, x=x, y=y) == pytest.approx(2 / 7)
    assert score_from(envs, 80, x=x, y=y) == pytest.approx(3 / 7)


@pytest.mark.parametrize("gravity", [5, 10, 15])
def test_no_ledge_is_in_reach_of_a_jump(gravity):
    envs = started("ledge", 64, gravity=gravity)
    score_from(envs, 60, action=3)
    assert (envs.worlds.best_height + 0.2 < envs.worlds.platforms[:, 0, 3]).all()


@pytest.mark.parametrize(("share", "score"), [(-0.2, 0), (0.5, 0.5), (1, 1), (1.25, 0.75)])
def test_haul_scores_the_share_of_the_way(share, score):
    envs = started("haul")
    x = envs.worlds.x.copy()
    x[:, -1:] += share * envs.worlds.data["way"]
    assert score_from(envs, x=x, present=[True] + [False] * 7 + [True], y=[9] + [0.75] * 8) == pytest.approx(
        score, abs=0.01
    )


@pytest.mark.parametrize("options", [{}, {"friction": 0.3}, {"gravity": 15}])
def test_one_box_cannot_move_the_crate(options):
    envs = started("haul", 64, **options)
    side, x = np.sign(envs.worlds.data["way"]), envs.worlds.x.copy()
    x[:, :1] = x[:, -1:] - 1.55 * side
    push = np.where(side > 0, 2, 1)
    start = {"x": x, "present": [True] + [False] * 7 + [True]}
    after_the_knock = score_from(envs, 40, push, **start)
    assert score_from(envs, 140, push, **start) == pytest.approx(after_the_knock, abs=1e-3)


def test_shape_scores_1_for_every_outline_once_it_is_filled():
    envs = started("shape", 32)
    x, y, outline = (envs.worlds.data[name].copy() for name in ("cell_x", "cell_y", "outline"))
    assert outline.any(axis=0).all()
    spread = x + 0.02 * (x - envs.worlds.data["middle"])
    assert (score_from(envs, 40, x=spread, y=y * 1.015) == 1).all()
    assert not score_from(envs, 40, x=spread + 0.4, y=y * 1.015).any()
    assert not score_from(envs, 1, x=spread, y=y * 1.015, vy=3).any()


def test_shape_counts_a_cell_by_its_row():
    envs = started("shape", 32)
    x, y = (envs.worlds.data[name].copy() for name in ("cell_x", "cell_y"))
    scores = score_from(envs, x=x, y=y * 1.015, present=y < 1)
    assert scores == pytest.approx(envs.worlds.data["outline"] @ [3 / 17, 3 / 17, 3 / 16, 2 / 20])
