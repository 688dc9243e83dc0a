from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from boxjump.sweep.grid import make_grid, read_grid
from boxjump.train import LEARNERS, TrainSettings

EXAMPLE = Path(__file__).parents[3] / "examples" / "sweep.toml"


def some(values):
    return st.lists(values, min_size=1, max_size=3, unique=True)


@given(learners=some(st.sampled_from(list(LEARNERS))), seeds=some(st.integers(0, 9)), boxes=some(st.integers(1, 9)))
def test_the_runs_are_every_combination_once_under_names_that_ignore_the_rest_of_the_grid(learners, seeds, boxes):
    grid = make_grid({"seed": seeds, "learner": learners, "env": {"num_boxes": boxes}})
    combinations = [(run.settings.learner, run.settings.seed, run.settings.env.num_boxes) for run in grid.runs]
    assert sorted(combinations) == sorted((name, seed, n) for name in learners for seed in seeds for n in boxes)
    assert len({run.name for run in grid.runs}) == len(combinations)
    assert [len(runs) for runs in grid.groups().values()] == [len(seeds)] * (len(learners) * len(boxes))
    learner, seed, count = combinations[-1]
    alone = make_grid({"learner": learner, "seed": seed, "discount": 0.99, "env": {"num_boxes": count, "gravity": 10}})
    assert [run.name for run in alone.runs] == [grid.runs[-1].name]


def test_a_training_file_is_a_sweep_of_one_run():
    table = {"learner": "vdn", "hidden": [8, 8], "env": {"num_boxes": 2}}
    assert [run.settings for run in make_grid(table).runs] == [TrainSettings.from_dict(table)]


def test_either_name_of_gae_lambda_gives_the_same_runs_and_labels_its_axis():
    new, old = (make_grid({name: [0.5, 0.75]}) for name in ("gae_lambda", "trace"))
    assert [run.name for run in new.runs] == [run.name for run in old.runs]
    assert [grid.title(grid.runs[1]).split(", ")[1] for grid in (new, old)] == ["gae_lambda = 0.75", "trace = 0.75"]


def test_axes_are_shown_as_resolved():
    grid = make_grid({"hidden": [[8], [8, 8]], "learner": "VDN", "env": {"max_cycles": [10, 2e1]}})
    assert grid.title(grid.runs[-1]) == "learner = vdn, hidden = [8, 8], max_timestep = 20, seed = 0"


def test_a_byte_order_mark_line_ends_and_letter_case_change_nothing(tmp_path):
    typed = tmp_path / "typed.toml"
    typed.write_bytes(
        f"Evaluation-Episodes = 200\n{EXAMPLE.read_text()}".upper().replace("\n", "\r\n").encode("utf-8-sig")
    )
    assert read_grid(typed) == read_grid(EXAMPLE)


def test_numbers_in_quotes_are_numbers(tmp_path):
    (tmp_path / "grid.toml").write_text('evaluation_episodes = "5"\nhidden = ["8"]\n[env]\nnum_boxes = ["2", 3]')
    meaning = {"evaluation_episodes": 5, "hidden": [8], "env": {"num_boxes": [2, 3]}}
    assert read_grid(tmp_path / "grid.toml") == make_grid(meaning)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("seeds = [0, 1]", "Did you mean 'seed'"),
        ("evaluation_episode = 5", "Did you mean 'evaluation_episodes'"),
        ("episodes = 5", "Did you mean 'evaluation_episodes'"),
        ("[env]\nevaluation_episodes = 5", r"move it above \[env\]"),
        ("evaluation_episodes = [5, 6]", "evaluation_episodes="),
        ("[env]\nnum_box = [2, 3]", "Did you mean 'num_boxes'"),
        ("num_boxes = [2, 3]", r"under \[env\]"),
        ("learner = ['ippo', 'qmixx']", "Did you mean 'qmix'"),
        ("[env]\nbox_width = [1, 1.2, 2]", "spacing=1.5 is under box_width=2"),  # only in the last run
        ("learner = ['ippo', 'IPPO']", "learner lists the same value twice"),
        ("seed = [1, 1.0]", "seed lists the same value twice"),
        ("seed = []", "nothing to run"),
        ("hidden = [[8], 8]", "hidden=8"),
        ("format = [1, 1]", "format"),
        ("[[env]]\nnum_boxes = 2\n[[env]]\nnum_boxes = 3", "env"),
        (f"seed = {list(range(101))}\nworlds = {list(range(1, 101))}", "10,100 runs, and the limit is 10,000"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_refused_with_its_file(text, named, tmp_path):
    (path := tmp_path / "grid.toml").write_text(text)
    with pytest.raises(ValueError, match=f"grid.toml: .*{named}"):
        read_grid(path)


_VALUES = st.recursive(st.integers(-1, 3) | st.booleans() | st.floats() | st.just("vdn"), st.lists, max_leaves=4)
_KEYS = st.sampled_from(["learner", "seed", "hidden", "env", "format", "evaluation_episodes", "num_boxes", "gravity"])


@given(st.dictionaries(_KEYS, _VALUES | st.dictionaries(_KEYS, _VALUES, max_size=2), max_size=2))
def test_any_table_is_a_grid_of_distinct_runs_or_a_value_error(table):
    try:
        runs = make_grid(table).runs
    except ValueError:
        return
    assert len({run.name for run in runs}) == len(runs) > 0


def test_a_runs_name_stays_the_same_from_release_to_release():
    """Finished runs are found by name, so a new option or setting must not change it."""
    assert make_grid({"learner": "vdn", "seed": 3, "env": {"num_boxes": 8}}).runs[0].name == "vdn-seed3-1ecb97f6aa68"
