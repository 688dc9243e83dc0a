"""What a release promises: its public names, its trajectories, and that what users stored with it opens later.

To pin a release, check it out elsewhere and record it with its own code, in an environment with every extra:

    PYTHONPATH=CHECKOUT/src python tests/support/release.py tests/compat/COMMIT

The tests in tests/compat run the same functions on today's code, and compare.
"""

import hashlib
import inspect
import json
import os
import pickle
import subprocess
import sys
from contextlib import chdir
from importlib import import_module
from pathlib import Path

import numpy as np
import typer

import boxesworld
import boxjump
from boxjump import BoxJumpEnvironment, BoxJumpVectorEnv, load_policy

PUBLIC_MODULES = [
    *("boxjump", "boxjump.box_env", "boxjump.vector_env", "boxjump.policies", "boxjump.train"),
    *(f"boxjump.boxjump_v{version}" for version in range(3)),
    *(f"boxjump.adapters.{library}" for library in ("gymnasium", "sb3", "torchrl")),
    *("boxesworld", "boxesworld.world", "boxesworld.solver", "boxesworld.plot", "boxesworld.export"),
    "boxesworld.adapters.pomdp_py",
]
OTHER_NAMES = [
    *("boxjump.config:Config", "boxjump.config:make_config", "boxjump.simulation:Snapshot"),
    *("boxjump.policies.evaluation:Evaluation", "boxjump.policies.estimates:Estimate", "boxjump.policies.saved:Cost"),
    *("boxesworld.env:BoxesWorldEnv", "boxesworld.matrices:Matrices", "boxesworld.simulation:Step"),
]

GAMES = {
    "v2": {},
    "v2-fixed": {"fixed_rotation": True},
    "v2-options": {
        "reward_mode": "stable_sum",
        "reward_only_biggest_tower": True,
        "agent_one_hot": True,
        "include_num_boxes": True,
        "include_highest": False,
        "physics_steps_per_action": 2,
        "penalty_fall": 3,
        "box_height": 0.7,
        "ray_length": 2,
    },
    "v2-endings": {"arena_width": 13, "termination_on_fall": True, "termination_max_height": 2.2},
    "v1": {"version": "v1"},
    "v0": {"version": "v0"},
}
SMALL = {"num_boxes": 3, "max_timestep": 70}
TRAINING = {"seed": 3, "world_steps": 480, "worlds": 4, "hidden": [4], "env": {"num_boxes": 2, "max_timestep": 40}}
GRID = """learner = ["ippo", "vdn"]
seed = [3]
world_steps = 160
worlds = 4
hidden = [4]

[env]
num_boxes = 2
max_timestep = 40
"""


def resolve(name):
    module, _, attribute = name.partition(":")
    return getattr(import_module(module), attribute)


def parameters(function):
    """As `name` for one that may be positional and `*name` for a keyword, with `=` if it may be left out."""
    try:
        listed = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    named = [each for each in listed if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return [
        "*" * (each.kind == each.KEYWORD_ONLY) + each.name + "=" * (each.default is not each.empty) for each in named
    ]


def describe(name):
    """The parameters of a public name, and of each member that one of our own classes gives it."""
    value = resolve(name)
    ours = [kind for kind in getattr(value, "__mro__", ()) if kind.__module__.startswith(("boxjump", "boxesworld"))]
    members = sorted({member for kind in ours for member in vars(kind) if not member.startswith("_")})
    methods = {member: inspect.getattr_static(value, member) for member in members}
    described = {member: parameters(found) if inspect.isfunction(found) else None for member, found in methods.items()}
    return {"parameters": parameters(value), "members": described}


def flags(program):
    commands = typer.main.get_command(import_module(f"{program}.cli").app).commands
    return {
        f"{program} {name}": sorted(word for each in command.params for word in each.opts + each.secondary_opts)
        for name, command in commands.items()
    }


def flatten(value):
    """Every number in nested results, in order."""
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.dtype == object):
        return [array for item in value for array in flatten(item)]
    return [] if value is None else [np.asarray(value)]


def trajectory_digest(game, engine, mode):
    """A hash of all that a batch returns over several episodes, under a team that piles up and sometimes slips."""
    worlds = 19 if engine == "native" else 2
    envs = BoxJumpVectorEnv(worlds, num_boxes=8, max_timestep=120, engine=engine, autoreset_mode=mode, **GAMES[game])
    team, rng, digest = load_policy("crowd", envs), np.random.default_rng(0), hashlib.sha256()
    results = [envs.reset(seed=7)]
    for _ in range(260):
        noise = rng.integers(8, size=envs.action_space.shape)
        results.append(envs.step(np.where(noise < 4, noise, team(results[-1][0]))))
        if mode == "disabled" and (ended := results[-1][2] | results[-1][3]).any():
            results.append(envs.reset(options={"reset_mask": ended}))
    for array in flatten([results, envs.state()]):
        digest.update(f"{array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


def play_batch(envs, steps=20):
    actions = np.random.default_rng(steps).integers(4, size=(steps, *envs.action_space.shape))
    return [envs.step(each)[:4] for each in actions][-1]


def play_parallel(env, steps=5):
    actions = np.random.default_rng(steps).integers(4, size=(steps, env.num_boxes)).tolist()
    return [env.step(dict(zip(env.possible_agents, each, strict=True))) for each in actions][-1]


def play_aec(env, steps=5):
    for action in np.random.default_rng(steps).integers(4, size=steps * env.num_boxes).tolist():
        env.step(action)
    return env.last()


def play_snapshot(stored):
    options, snapshot = stored
    envs = BoxJumpVectorEnv(2, **options)
    return envs.restore(snapshot), play_batch(envs)


def play_team(stored, steps=5):
    envs, team, obs = stored
    for _ in range(steps):
        obs = envs.step(team(obs))[0]
    return obs


def play_world(world, policy):
    return [boxesworld.simulate(world, policy, seed=seed).discounted_return for seed in range(5)]


# How each kind of pickle is used after loading. A pickle's name begins with its kind.
USES = {
    "batch": play_batch,
    "snapshot": play_snapshot,
    "parallel": play_parallel,
    "aec": play_aec,
    "gymnasium": lambda env: env.step([3, 1, 2]),
    "unstarted": lambda envs: (envs.reset(seed=1), play_batch(envs)),
    "team": play_team,
    "score": lambda score: (score.best_height.mean, score.team_return.high, score.config.num_boxes),
    "settings": lambda settings: (settings.rounds, settings.trace, settings.hidden),
    "progress": lambda progress: (progress.finished, progress.cost.world_steps, len(progress.history)),
    "world": lambda world: play_world(world, boxesworld.GreedyPolicy()),
    "belief": lambda belief: (belief.marginals(), belief.box, belief.expected_reward(boxesworld.Take())),
    "history": lambda history: (history.discounted_return, history.final_belief.marginals(), len(history.steps)),
    "solution": lambda solution: (solution.lower, play_world(solution.policy.world, solution.policy)),
    "baseline": lambda policy: play_world(boxesworld.standard_example(), policy),
    "regret": lambda score: (score.regret, score.standard_error),
    "matrices": lambda matrices: (matrices.rewards, matrices.transitions[0].toarray()),
    "pomdp": lambda env: (env.step(1)[:2], env.belief.marginals()),
}


def use(path):
    """The numbers that a pickle gives when it is loaded and used."""
    results = USES[path.name.partition(".")[0]](pickle.loads(path.read_bytes()))
    return np.concatenate([array.ravel() for array in flatten(results)], dtype=float)


def _boxjump_objects():
    from boxjump.adapters.gymnasium import BoxJumpTeamEnv, BoxJumpTupleEnv
    from boxjump.policies import evaluate

    games = {name: GAMES[name] for name in ("v2", "v2-fixed", "v1")}
    games |= {"v2-box2d": {"engine": "box2d"}, "v0-box2d": {"version": "v0", "engine": "box2d"}}
    for name, options in games.items():
        envs = BoxJumpVectorEnv(2, **SMALL, **options)
        envs.reset(seed=1)
        play_batch(envs, 60)  # using it then crosses an episode's end
        yield f"batch.{name}", envs
        yield f"snapshot.{name}", (SMALL | options, envs.snapshot())
    yield "unstarted", BoxJumpVectorEnv(2, autoreset_mode="same_step", **SMALL)
    for name, env, play in (
        ("parallel", BoxJumpEnvironment(render_mode="rgb_array", **SMALL), play_parallel),
        ("aec", boxjump.env(**SMALL), play_aec),
        ("gymnasium.team", BoxJumpTeamEnv(**SMALL), lambda env, steps: env.step([3, 3, 1])),
        ("gymnasium.tuple", BoxJumpTupleEnv(**SMALL), lambda env, steps: env.step([3, 3, 1])),
    ):
        env.reset(seed=2)
        play(env, 30)
        if env.render_mode:
            env.render()  # so that it holds a viewer
        yield name, env
    for name in ("random", "lone-jumper", "crowd", "tower", "trained"):
        envs = BoxJumpVectorEnv(2, num_boxes=2 if name == "trained" else 4)
        team = load_policy("run-finished" if name == "trained" else name, envs, seed=4)
        yield f"team.{name}", (envs, team, play_team((envs, team, envs.reset(seed=3)[0]), 50))
    yield "score", evaluate("crowd", episodes=4, **SMALL)


def _boxesworld_objects():
    from boxesworld.env import BoxesWorldEnv

    standard = boxesworld.standard_example()
    rows = [{"contents": list(contents), "probability": p} for contents, p in (("ab", 0.5), ("ba", 0.3), ("aa", 0.2))]
    shared = {"items": ["a", "b"], "rewards": {"a": -5, "b": 20}, "boxes": [(0, 2), (3, 1)], "spawn": (0, 0)}
    worlds = {
        "standard": standard,
        "priors": boxesworld.generate_world(4, family="hard", seed=1),
        "joint": boxesworld.BoxWorld(**shared, joint_prior=rows, name='A "joint" prior'),
    }
    for name, world in worlds.items():
        solution = boxesworld.solve(world)
        for suffix in ("json", "toml"):
            boxesworld.save_world(world, f"world.{name}.{suffix}")
        solution.policy.save(f"policy.{name}.json")
        yield f"world.{name}", world
        yield f"solution.{name}", solution
        yield f"belief.{name}", world.initial_belief().update(boxesworld.Move(1), world.items[0])
    yield "history", boxesworld.simulate(standard, boxesworld.NearestPolicy(), seed=0)
    yield "regret", boxesworld.evaluate(standard, boxesworld.GreedyPolicy(), episodes=20, seed=0)
    yield "matrices", boxesworld.sparse_matrices(worlds["joint"])
    for policy in (boxesworld.GreedyPolicy(), boxesworld.NearestPolicy(), boxesworld.RandomPolicy(5)):
        yield f"baseline.{type(policy).__name__}", policy
    env = BoxesWorldEnv(observe_belief=True)
    env.reset(seed=0)
    env.step(0)
    yield "pomdp", env


def _training_objects():
    from boxjump.train import TrainSettings, train

    settings = TrainSettings.from_dict(TRAINING)
    yield "settings", settings
    yield "progress", train(settings, "run-finished", pictures=False)
    train(settings, "run-unfinished", pictures=False, seconds=0)
    Path("grid.toml").write_text(GRID)
    subprocess.run([sys.executable, "-m", "boxjump", "sweep", "grid.toml"], check=True)
    for path in [*Path().rglob("events.out.*"), *Path().rglob("*.png"), *Path().rglob("*.gif")]:
        path.unlink()


def _record_gpu_batch():
    """In the simulator, which needs a process of its own."""
    script = f"""import boxjump, pickle
envs = boxjump.BoxJumpVectorEnv(2, device="cuda", fixed_rotation=True, **{SMALL})
envs.reset(seed=1)
envs.step([[3, 1, 2]] * 2)
pickle.dump(envs, open("gpu-batch.pickle", "wb"))"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}, check=True)


def record():
    """Write everything into the current folder."""
    names = [f"{module}:{name}" for module in PUBLIC_MODULES for name in import_module(module).__all__] + OTHER_NAMES
    surface = {"names": {name: describe(name) for name in names}, "flags": flags("boxjump") | flags("boxesworld")}
    Path("surface.json").write_text(json.dumps(surface, indent=1) + "\n")
    cases = [(game, "native", mode) for game in GAMES for mode in ("next_step", "same_step", "disabled")]
    cases += [(game, "box2d", mode) for game, mode in (("v2", "same_step"), ("v1", "disabled"), ("v0", "next_step"))]
    digests = {" ".join(case): trajectory_digest(*case) for case in cases}
    Path("trajectories.json").write_text(json.dumps(digests, indent=1) + "\n")
    pickles = Path("pickles")
    pickles.mkdir()
    for objects in (_training_objects(), _boxjump_objects(), _boxesworld_objects()):
        for name, value in objects:
            (pickles / f"{name}.pickle").write_bytes(pickle.dumps(value))
    np.savez_compressed("pickles.npz", **{path.stem: use(path) for path in sorted(pickles.iterdir())})
    _record_gpu_batch()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True)
    with chdir(folder):
        record()
