import math
from dataclasses import asdict

import numpy as np
import psutil
import pytest

from boxjump import BoxJumpEnvironment, BoxJumpVectorEnv, env, raw_env
from boxjump.config import make_config

WHOLE_LIMITS = {"num_boxes": (1, 4096), "max_timestep": (1, 10**9), "physics_steps_per_action": (1, 10_000)}
REAL_LIMITS = {
    "box_width": (0.01, 1e3),
    "box_height": (0.01, 1e3),
    "gravity": (0, 1e4),
    "friction": (0, 1e4),
    "angular_damping": (0, 1e4),
    "spacing": (0.01, 1e4),
    "random_spacing": (0, 1e4),
    "arena_width": (0.01, 1e5),
    "ray_length": (1e-3, 1e6),
    "physics_timestep_multiplier": (1e-3, 100),
    "penalty_fall": (-1e12, 1e12),
    "penalty_fall_termination": (-1e12, 1e12),
    "termination_max_height": (1e-6, 1e12),
    "termination_reward_coef": (-1e12, 1e12),
}
LIMITS = WHOLE_LIMITS | REAL_LIMITS
DEFAULTS = {
    "version": "v2",
    "engine": "native",
    "num_boxes": 4,
    "fixed_rotation": False,
    "max_timestep": 400,
    "reward_mode": "highest",
    "box_width": 1,
    "box_height": 1,
    "gravity": 10,
    "friction": 0.8,
    "angular_damping": 1,
    "spacing": 1.5,
    "random_spacing": 0.2,
    "arena_width": 30,
    "ray_length": 1,
    "include_highest": True,
    "include_time": True,
    "agent_one_hot": False,
    "include_num_boxes": False,
    "physics_steps_per_action": 1,
    "physics_timestep_multiplier": 1,
    "penalty_fall": 0,
    "termination_on_fall": False,
    "penalty_fall_termination": -100,
    "termination_max_height": None,
    "termination_reward_coef": 100,
    "reward_only_biggest_tower": False,
}
FLAGS = [name for name, default in DEFAULTS.items() if isinstance(default, bool)]

every_form = pytest.mark.parametrize("make", [BoxJumpEnvironment, BoxJumpVectorEnv, env, raw_env])


@pytest.mark.parametrize("make", [BoxJumpEnvironment, BoxJumpVectorEnv])
def test_defaults(make):
    assert asdict(make().config).items() >= DEFAULTS.items()


@pytest.mark.parametrize("name", LIMITS)
def test_limits_are_inclusive(name):
    room = {"num_boxes": 1, "box_width": 0.01, "spacing": 1e4, "random_spacing": 0, "arena_width": 1e5}
    room |= {"spacing": 1} if name == "num_boxes" else {}
    for limit in LIMITS[name]:
        assert getattr(make_config(**room | {name: limit}), name) == limit


@pytest.mark.parametrize("name", LIMITS)
def test_a_bad_number_is_refused_with_its_name_and_range(name):
    low, high = LIMITS[name]
    outside = [math.nextafter(low, -math.inf), math.nextafter(high, math.inf), low - 1, high + 1, 10**400]
    for value in [*outside, math.nan, math.inf, -math.inf, "1", [1], True, 1j, *[1.5] * (name in WHOLE_LIMITS)]:
        with pytest.raises(ValueError, match=rf"^{name}=.* number from \S+ to \S+"):
            BoxJumpEnvironment(**{name: value})


@pytest.mark.parametrize("name", FLAGS)
def test_a_flag_must_be_true_or_false(name):
    assert getattr(make_config(**{name: np.True_}), name) is True
    assert getattr(make_config(**{name: 0}), name) is False
    for value in ("False", 2, None, 0.5, [True]):
        with pytest.raises(ValueError, match=rf"^{name}=.*True or False"):
            BoxJumpEnvironment(**{name: value})


@every_form
@pytest.mark.parametrize(
    ("name", "value", "offered"),
    [
        ("reward_mode", "higest", "Did you mean 'highest'"),
        ("reward_mode", None, "'dense_height_stable_cube'"),
        ("engine", "Box2D", "Did you mean 'box2d'"),
        ("version", 2, "'v2'"),
        ("render_mode", "rgb", "'human', 'rgb_array'"),
    ],
)
def test_a_bad_choice_is_refused_with_the_good_ones(make, name, value, offered):
    with pytest.raises(ValueError, match=f"^{name}=.*{offered}"):
        make(**{name: value})


@every_form
@pytest.mark.parametrize("caught_as", [ValueError, TypeError])
def test_a_misspelt_keyword_is_refused_with_a_suggestion(make, caught_as):
    with pytest.raises(caught_as, match=r"'fricton'.*Did you mean 'friction'"):
        make(fricton=1)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("num_envs", value) for value in (0, -1, 1.5, "2", None, math.inf)],
        *[("threads", value) for value in (0, 1.5, 10**6, "all")],
        ("device", "tpu"),
        ("autoreset_mode", "next"),
        ("copy", "no"),
    ],
)
def test_a_bad_batch_option_is_refused(name, value):
    with pytest.raises(ValueError, match=f"^{name}=.* not allowed"):
        BoxJumpVectorEnv(**{name: value})


def test_numpy_numbers_and_whole_floats_become_plain_values():
    config = make_config(num_boxes=np.int8(100), max_timestep=1e3, gravity=np.float32(2))
    values = config.num_boxes, config.max_timestep, config.gravity
    assert [(value, type(value)) for value in values] == [(100, int), (1000, int), (2, float)]


def test_only_num_boxes_is_positional():
    assert BoxJumpEnvironment(7).num_boxes == 7
    with pytest.raises(TypeError, match="positional"):
        BoxJumpEnvironment(7, 30)


def test_max_cycles_is_another_name_for_max_timestep():
    assert make_config(max_cycles=7) == make_config(max_timestep=7) == make_config(max_cycles=7, max_timestep=7)
    with pytest.raises(ValueError, match="max_cycles=7 and max_timestep=8"):
        make_config(max_cycles=7, max_timestep=8)
    with pytest.raises(ValueError, match="max_cycles=0"):
        make_config(max_cycles=0)


@pytest.mark.parametrize("name", ["world_width", "world_height"])
def test_world_sizes_are_ignored_with_a_warning_at_the_callers_line(name):
    with pytest.warns(UserWarning, match=f"{name} has no effect") as caught:
        assert BoxJumpEnvironment(**{name: 5}).config == make_config()
    assert caught[0].filename == __file__


@pytest.mark.parametrize(("num_boxes", "spacing", "width"), [(16, 1.5, 30), (17, 1.5, 31.5), (4, 10, 46)])
def test_the_arena_grows_to_hold_the_row(num_boxes, spacing, width):
    assert make_config(num_boxes=num_boxes, spacing=spacing).arena_width == width


def test_an_arena_that_a_start_could_overhang_is_refused():
    assert make_config(arena_width=5.9).arena_width == 5.9  # 3 spacings, a box, and 0.2 at each end
    with pytest.raises(ValueError, match=r"5\.9 m.*arena_width=5\.89"):
        make_config(arena_width=5.89)


def test_spacing_under_the_box_width_is_refused():
    assert make_config(spacing=1).spacing == 1
    with pytest.raises(ValueError, match=r"spacing=1\.5 is under box_width=2"):
        make_config(box_width=2)


@pytest.mark.parametrize(("num_envs", "num_boxes"), [(10**8, 4096), (10**12, 1), (10**400, 1)], ids=range(3))
def test_a_batch_too_large_for_memory_is_refused(num_envs, num_boxes):
    with pytest.raises(ValueError, match=r"^num_envs=.*(memory|whole number from)"):
        BoxJumpVectorEnv(num_envs, num_boxes=num_boxes)


def test_a_row_too_long_for_float32_positions_is_refused():
    with pytest.raises(ValueError, match=r"4096 boxes at spacing=100 .*lower num_boxes or spacing"):
        make_config(num_boxes=4096, spacing=100)


def test_a_box2d_batch_is_charged_for_its_worlds():
    """Their tables alone would take 3 KB each, and each b2World takes over 100 KB."""
    pytest.importorskip("Box2D", reason="needs the box2d extra")
    with pytest.raises(ValueError, match="GB of memory"):
        BoxJumpVectorEnv(psutil.virtual_memory().total // 100_000, engine="box2d")
