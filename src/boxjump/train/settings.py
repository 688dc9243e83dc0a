"""What to train, and how: frozen, and checked once. Needs no JAX."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

from _boxcommon.checks import check_choice, check_flag, check_real, check_whole, describe_unknown
from boxjump.config import Config, describe_team, make_config
from boxjump.policies.features import MAX_CLOCK_WAVES, View
from boxjump.policies.loading import POLICY_NAMES
from boxjump.train.toml_files import faults_of, plain_keys, read_toml

FORMAT = 1
MAX_LAYERS, MAX_WIDTH = 8, 2048

_POLICY_GRADIENT = {"learning_rate": 2e-3, "trace": 0.9, "exploration": 0.01, "final_exploration": 0.0}
_Q_LEARNING = {"learning_rate": 2e-3, "trace": 0.8, "exploration": 0.5, "final_exploration": 0.02}
# Each learner, by the name of its file in learners/, with the defaults that depend on it.
LEARNERS: dict[str, dict[str, Any]] = {
    "ippo": _POLICY_GRADIENT,
    "mappo": _POLICY_GRADIENT,
    "iql": _Q_LEARNING,
    "vdn": _Q_LEARNING,
    "qmix": _Q_LEARNING,
    "pairvdn": _Q_LEARNING,
}

# Inclusive limits.
_WHOLE_RANGES = {
    "seed": (0, 2**63 - 1),
    "world_steps": (1, 10**15),
    "worlds": (1, 10**6),
    "hold": (1, 1000),
    "clock_waves": (0, MAX_CLOCK_WAVES),
    "epochs": (1, 1000),
    "minibatch": (1, 10**9),
}
_REAL_RANGES = {
    "learning_rate": (1e-9, 1),
    "discount": (0, 1),
    "trace": (0, 1),
    "exploration": (0, 1),
    "final_exploration": (0, 1),
    "clip": (1e-3, 10),
    "temperature": (0, 100),
    "reward_scale": (1e-9, 1e9),
    "stable_bonus": (0, 1e6),
    "middle_bonus": (0, 1e6),
    "bonus_fade": (1e-3, 1e6),
    "imitation": (0, 1),
}


@dataclass(frozen=True, kw_only=True)
class TrainSettings:
    """Every setting, resolved; docs/training.md says what each means. Build one with `from_dict` or `from_toml`."""

    learner: str = "mappo"
    seed: int = 0
    world_steps: int = 5_000_000
    worlds: int = 64
    hold: int
    mirror: bool = True
    clock_waves: int = 0
    hidden: tuple[int, ...] = (64, 64)
    learning_rate: float
    epochs: int = 2
    minibatch: int = 200
    discount: float = 0.99
    trace: float
    exploration: float
    final_exploration: float
    clip: float = 0.2
    temperature: float = 1.0
    reward_scale: float = 1.0
    stable_bonus: float = 1.0
    middle_bonus: float = 0.2
    bonus_fade: float = 1.0
    teacher: str = "tower"
    imitation: float = 0.0
    env: Config

    def __post_init__(self) -> None:
        for field in fields(self):
            object.__setattr__(self, field.name, _check_setting(field.name, getattr(self, field.name)))
        if self.hold > 1 and not self.env.include_time:
            raise ValueError(
                f"hold={self.hold} needs include_time, from which agents tell when an episode starts; "
                "use hold=1, and physics_steps_per_action for longer actions."
            )
        if self.clock_waves and not self.env.include_time:
            raise ValueError(f"clock_waves={self.clock_waves} needs include_time; include it, or use clock_waves=0.")
        if self.imitation and (self.learner, self.hold) != ("mappo", 1):
            raise ValueError(
                f"imitation={self.imitation} needs learner='mappo', and hold=1, as a teacher acts on every step."
            )

    @classmethod
    def from_dict(cls, table: Mapping[str, Any]) -> Self:
        """Check the settings given, with the environment's options under "env", and fill in the rest."""
        if not isinstance(table, Mapping):
            raise ValueError(f"The settings must be a dict, not a {type(table).__name__}.")
        given = plain_keys(table)
        if (version := given.pop("format", FORMAT)) != FORMAT:
            raise ValueError(f"format={version!r} is not allowed; this boxjump reads settings of format {FORMAT}.")
        for name in given:
            _check_known(name)
        learner = _check_setting("learner", given.get("learner", cls.learner))
        env = _make_env(given.get("env", {}))
        hold = max(1, 4 // env.physics_steps_per_action) if env.include_time else 1
        return cls(**{"hold": hold, **LEARNERS[learner], **given, "env": env})

    @classmethod
    def from_toml(cls, path: str | os.PathLike[str]) -> Self:
        table = read_toml(path)
        with faults_of(path):
            return cls.from_dict(table)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, from which `from_dict` builds the same settings."""
        return {"format": FORMAT, **asdict(self), "hidden": list(self.hidden)}

    @property
    def view(self) -> View:
        return View(self.env, self.mirror, self.clock_waves)

    @property
    def title(self) -> str:
        return f"{self.learner}, {describe_team(self.env)}, {self.env.version}, seed {self.seed}"

    @property
    def episode_steps(self) -> int:
        return self.env.max_timestep + self.env.rules.unrewarded_steps

    @property
    def decisions(self) -> int:
        """Those in an episode that does not end early."""
        return -(-self.episode_steps // self.hold)

    @property
    def rounds(self) -> int:
        """Each plays an episode in every world, and learns from them."""
        return -(-self.world_steps // (self.worlds * self.episode_steps))


SETTING_NAMES = tuple(field.name for field in fields(TrainSettings))
OPTION_NAMES = (*(field.name for field in fields(Config)), "max_cycles")


def _check_known(name: str) -> None:
    if name in OPTION_NAMES:
        raise ValueError(f"{name} is an option of the environment; put it under [env].")
    if name not in SETTING_NAMES:
        raise ValueError(describe_unknown("setting", name, SETTING_NAMES, also_suggest=OPTION_NAMES))


def _make_env(options: Any) -> Config:
    if not isinstance(options, Mapping):
        raise ValueError(f"env={options!r} is not allowed; use a table of the environment's options.")
    for name in options:
        if name in SETTING_NAMES:
            raise ValueError(f"{name} is a setting of training, not of the environment; move it above [env].")
        if name not in OPTION_NAMES:  # even one that an environment ignores, such as world_width
            raise ValueError(describe_unknown("option", name, OPTION_NAMES))
    return make_config(**{"num_boxes": 16} | {name: _plain_word(value) for name, value in options.items()})


def _plain_word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _check_setting(name: str, value: Any) -> Any:
    if name in _WHOLE_RANGES:
        return check_whole(name, value, *_WHOLE_RANGES[name])
    if name in _REAL_RANGES:
        return check_real(name, value, *_REAL_RANGES[name])
    if name in ("learner", "teacher"):
        return check_choice(name, _plain_word(value), LEARNERS if name == "learner" else POLICY_NAMES)
    if name == "mirror":
        return check_flag(name, value)
    if name == "hidden":
        if not isinstance(value, list | tuple) or not 1 <= len(value) <= MAX_LAYERS:
            raise ValueError(f"hidden={value!r} is not allowed; list 1 to {MAX_LAYERS} layers' widths, as in [64, 64].")
        return tuple(check_whole(f"hidden[{depth}]", width, 1, MAX_WIDTH) for depth, width in enumerate(value))
    if not isinstance(value, Config):
        raise ValueError(f"{name}={value!r} is not allowed; build the settings with TrainSettings.from_dict.")
    return value
