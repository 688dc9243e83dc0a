"""Plays one world in arrays, and sets up scenes by hand."""

from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from boxjump import BoxJumpEnvironment

NOTHING, LEFT, RIGHT, JUMP = range(4)
X, HEIGHT, VX, VY, ANGLE, SPIN, LEFT_RAY, RIGHT_RAY, UP_RAY, DOWN_RAY, CAN_JUMP, BEST, TIME_LEFT = range(13)
RAYS = slice(LEFT_RAY, DOWN_RAY + 1)

GAP = 0.015  # m between things that rest on one another
ON_FLOOR = 0.5 + GAP  # the y of a default box's centre
ON_ONE_BOX = ON_FLOOR + 1 + GAP


class Step(NamedTuple):
    """What a step returned, with the agents along an axis. From `Game.play`, each field has the steps first."""

    obs: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    best_height: np.ndarray


def in_rows(by_agent):
    return np.array(list(by_agent.values()))


def step_in_arrays(env, actions):
    """Step a parallel environment with an action for each box, or one for all."""
    actions = np.broadcast_to(actions, env.num_boxes).tolist()
    obs, rewards, terminations, truncations, infos = env.step(dict(zip(env.possible_agents, actions, strict=True)))
    (terminated,), (truncated,) = set(terminations.values()), set(truncations.values())
    return Step(in_rows(obs), in_rows(rewards), terminated, truncated, infos[env.possible_agents[0]]["best_height"])


class Game:
    """A world that has been reset, by default with its boxes evenly spaced."""

    def __init__(self, engine, num_boxes=1, *, seed=0, random_spacing=0, **options):
        self.env = BoxJumpEnvironment(num_boxes, engine=engine, random_spacing=random_spacing, **options)
        self.first_obs = in_rows(self.env.reset(seed=seed)[0])

    def place(self, x, y=ON_FLOOR, *, angle=0, vx=0, vy=0, spin=0):
        """Before the first step, move the boxes (x must ascend) and return what they see. They stay marked stable."""
        simulation = self.env._simulation
        x, y, angle, vx, vy, spin = (
            np.broadcast_to(np.float32(values), self.env.num_boxes) for values in (x, y, angle, vx, vy, spin)
        )
        assert (np.diff(x) >= 0).all(), "the state keeps boxes sorted by x"
        simulation.state.set_box_fields(
            0, x=x, y=y, angle=angle, cos=np.cos(angle), sin=np.sin(angle), vx=vx, vy=vy, spin=spin
        )
        if simulation.config.engine == "box2d":
            for box, body in enumerate(simulation.state.box2d_worlds[0].bodies):
                body.transform = (float(x[box]), float(y[box])), float(angle[box])
                body.linearVelocity, body.angularVelocity = (float(vx[box]), float(vy[box])), float(spin[box])
        return simulation.observe().obs[0]

    def step(self, actions=NOTHING):
        return step_in_arrays(self.env, actions)

    def play(self, actions, steps):
        """Hold `actions` for this many steps, or until the episode ends."""
        played = [self.step(actions) for _ in range(steps) if self.env.agents]
        return Step(*map(np.array, zip(*played, strict=True)))


def jump_height(substeps):
    """A default jump: 6.25 m/s at take-off, less 0.25 before each move of 1/40 s."""
    return (6.25 * substeps - 0.25 * substeps * (substeps + 1) / 2) / 40


def random_actions(*shape, seed=0):
    return np.random.default_rng(seed).integers(4, size=shape)


def as_bytes(value):
    """Nested results in a form that compares equal only if every bit is."""
    if isinstance(value, dict):
        return {key: as_bytes(item) for key, item in value.items()}
    if isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.dtype == object):
        return [as_bytes(item) for item in value]
    if value is None:
        return None
    array = np.asarray(value)
    return array.dtype.str, array.shape, array.tobytes()


def host_dlpack_exporter(interface, owner):
    """For the CUDA tests without a GPU, where `driver.dlpack_exporter` cannot ask the driver whose memory it is."""
    from cuda.core.utils import StridedMemoryView

    return StridedMemoryView.from_array_interface(SimpleNamespace(__array_interface__=interface, owner=owner))
