"""Assigning an option, by any route, takes effect or is refused."""

from dataclasses import asdict

import gymnasium
import numpy as np
import pytest

import boxjump
from boxjump import BoxJumpVectorEnv
from boxjump.config import make_config


def _adapter(module, name):
    return lambda **options: getattr(pytest.importorskip(f"boxjump.adapters.{module}", exc_type=ImportError), name)(
        2, **options
    )


FORMS = {
    "parallel": boxjump.parallel_env,
    "aec": boxjump.env,
    "raw": boxjump.raw_env,
    "batch": lambda **options: BoxJumpVectorEnv(2, **options),
    "team": lambda **options: gymnasium.make("BoxJump-v2", **options),
    "tuple": lambda **options: gymnasium.make("BoxJumpTuple-v2", **options),
    "sb3": _adapter("sb3", "BoxJumpSB3Env"),
    "torchrl": _adapter("torchrl", "BoxJumpTorchRLEnv"),
}
FIXED = {name: value for name, value in asdict(make_config()).items() if name != "max_timestep"}


@pytest.mark.parametrize("form", FORMS)
def test_every_fixed_option_reads_its_value_and_refuses_another(form):
    env = FORMS[form]()
    for name, value in FIXED.items():
        setattr(env, name, value)
        with pytest.raises(ValueError, match=f"make a new one with {name}=7"):
            setattr(env, name, 7)
        assert getattr(env, name) == value
    with pytest.raises(AttributeError, match="unbounded_observations"):
        env.unbounded_observations = True
    with pytest.raises(AttributeError):
        env.config = make_config()


@pytest.mark.parametrize("name", ["max_timestep", "max_cycles"])
@pytest.mark.parametrize("form", FORMS)
def test_the_episode_length_reaches_the_simulation(form, name):
    env = FORMS[form]()
    setattr(env, name, 6)
    with pytest.raises(ValueError, match=f"{name}=0"):
        setattr(env, name, 0)
    assert env.config.max_timestep == env.max_timestep == env.max_cycles == 6


@pytest.mark.parametrize("form", ["team", "sb3"])
def test_an_adapters_bounds_widen_with_the_episode(form):
    env = FORMS[form]()
    env.max_timestep = 4000
    assert env.observation_space == FORMS[form](max_timestep=4000).observation_space != FORMS[form]().observation_space


@pytest.mark.parametrize("form", ["parallel", "aec", "batch", "team"])
def test_the_render_mode_takes_effect(form):
    env = FORMS[form]()
    env.reset()
    env.render_mode = "rgb_array"
    with pytest.raises(ValueError, match="render_mode='film'"):
        env.render_mode = "film"
    assert env.render_mode == "rgb_array"
    assert np.shape(env.render())[-1] == 3


@pytest.mark.parametrize("mode", ["sync", "vector_entry_point"])
def test_set_attr_on_a_vector(mode):
    envs = gymnasium.make_vec("BoxJump-v2", 2, vectorization_mode=mode)
    envs.set_attr("max_timestep", 3)
    with pytest.raises(ValueError, match="gravity"):
        envs.set_attr("gravity", [3, 3])
    envs.reset(seed=4)
    assert [envs.step(np.zeros((2, 4), int))[3].tolist() for _ in range(3)] == [[False] * 2] * 2 + [[True] * 2]
    assert (envs.get_attr("gravity"), envs.get_attr("np_random_seed")) == ((10, 10), (4, 5))
    assert envs.get_attr("action_space") == (envs.single_action_space,) * 2
    assert np.shape(envs.call("state")) == (2, 46)
    assert envs.call("render") == (None, None)


def test_the_batch_refuses_what_its_worlds_cannot_do_apart():
    envs = BoxJumpVectorEnv(2, threads=1)
    for name, value in {
        "max_timestep": [3, 4],
        "max_timesteps": 3,
        "num_envs": 3,
        "threads": 2,
        "device": "cuda",
    }.items():
        with pytest.raises(ValueError, match=name):
            envs.set_attr(name, value)
    with pytest.raises(ValueError, match=r"own reset\(\)"):
        envs.call("reset")
    assert (envs.max_timestep, envs.num_envs, envs.threads, envs.device) == (400, 2, 1, "cpu")


def test_the_batchs_autoreset_mode_takes_effect_by_name():
    envs = BoxJumpVectorEnv(1, max_timestep=1)
    envs.autoreset_mode = "same_step"
    envs.reset()
    assert "final_obs" in envs.step([[0] * 4])[4]
    assert envs.metadata["autoreset_mode"] is gymnasium.vector.AutoresetMode.SAME_STEP


@pytest.mark.parametrize("name", ["autoreset_mode", "copy", "gravity", "num_envs", "device", "threads"])
def test_stable_baselines_set_attr_refuses_what_would_break_the_adapter(name):
    with pytest.raises(ValueError, match=name):
        FORMS["sb3"]().set_attr(name, 0)


@pytest.mark.parametrize("form", ["parallel", "aec", "batch", "team", "tuple", "sb3"])
def test_unbounded_observations_have_the_same_space_at_any_episode_length(form):
    envs = [FORMS[form](unbounded_observations=True, max_timestep=steps) for steps in (5, 900)]
    short, long = (
        env.observation_space("box_0") if form in ("parallel", "aec") else env.observation_space for env in envs
    )
    assert short == long
    assert np.isinf(gymnasium.spaces.flatten_space(short).high).all()


@pytest.mark.parametrize("name", ["gravity", "max_timestep", "seed"])
@pytest.mark.parametrize("form", FORMS)
def test_an_option_given_to_reset_is_refused(form, name):
    env = FORMS[form]()
    reset = env.set_options if form == "sb3" else env.reset
    reset(options={"gravity": 10, "unknown": 1})
    with pytest.raises(ValueError, match=name):
        reset(options={name: 3})


@pytest.mark.parametrize("name", ["gravity", "unbounded_observations"])
def test_set_wrapper_attr_reaches_the_environment(name):
    with pytest.raises(ValueError, match=name):
        gymnasium.make("BoxJump-v2", max_episode_steps=9).set_wrapper_attr(name, 1)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_takes_a_generator_and_refuses_an_assigned_seed(form):
    envs = FORMS[form](), FORMS[form]()
    for env in envs:
        env.np_random = np.random.default_rng(1)
        env.reset()
        with pytest.raises(AttributeError, match="np_random_seed"):
            env.np_random_seed = 3
    assert np.array_equal(*(getattr(env, "batch", env).state() for env in envs))
