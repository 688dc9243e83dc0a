"""Training settings, frozen and checked once, and their TOML files. Needs no JAX."""

import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields
from functools import wraps
from typing import Any, NamedTuple, Self

from _boxcommon.checks import check_choice, check_flag, check_real, check_whole, describe_unknown
from _boxcommon.files import errors_in, parse_toml, read_text
from boxjump.config import Config, describe_team, make_config, read_value
from boxjump.policies.features import MAX_CLOCK_WAVES, View
from boxjump.policies.loading import POLICY_NAMES

FORMAT = 1
MAX_FILE_BYTES = 1_000_000
MAX_LAYERS, MAX_WIDTH = 8, 2048
DEFAULT_BOXES = 16  # in training and on the command line
# Second names, and the fields that they set. Checkpoints and the hashes in sweeps' run names use the fields' names.
ALIASES = {"gae_lambda": "trace", "max_cycles": "max_timestep"}


class LearnerEntry(NamedTuple):
    class_path: str  # imported when training starts
    defaults: dict[str, Any]  # of the settings that depend on the learner


_POLICY_GRADIENT = {"learning_rate": 2e-3, "trace": 0.9, "exploration": 0.01, "final_exploration": 0.0}
_Q_LEARNING = {"learning_rate": 2e-3, "trace": 0.8, "exploration": 0.5, "final_exploration": 0.02}
LEARNER_TABLE = {
    "ippo": LearnerEntry("boxjump.train.ppo:IPPO", _POLICY_GRADIENT),
    "mappo": LearnerEntry("boxjump.train.ppo:MAPPO", _POLICY_GRADIENT),
    "iql": LearnerEntry("boxjump.train.q_learning:IQL", _Q_LEARNING),
    "vdn": LearnerEntry("boxjump.train.q_learning:VDN", _Q_LEARNING),
    "qmix": LearnerEntry("boxjump.train.q_learning:QMIX", _Q_LEARNING),
    "pairvdn": LearnerEntry("boxjump.train.q_learning:PairVDN", _Q_LEARNING),
}
LEARNERS = {name: entry.defaults for name, entry in LEARNER_TABLE.items()}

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
    "gae_lambda": (0, 1),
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
    """Every setting, resolved; the manual's training page says what each means.

    Build one with `from_dict` or `from_toml`. `gae_lambda` and `trace` are two names for one setting.
    """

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
        given = _normalise_keys(table)
        if (version := given.pop("format", FORMAT)) != FORMAT:
            raise ValueError(f"format={version!r} is not allowed; this boxjump reads settings of format {FORMAT}.")
        for name in given:
            _check_known(name)
        if "gae_lambda" in given and "trace" in given:
            raise ValueError("gae_lambda and trace are the same setting; give one.")
        learner = _check_setting("learner", given.get("learner", cls.learner))
        env = _make_env(given.get("env", {}))
        hold = max(1, 4 // env.physics_steps_per_action) if env.include_time else 1
        return cls(**{"hold": hold, **LEARNERS[learner], **given, "env": env})

    @classmethod
    def from_toml(cls, path: str | os.PathLike[str]) -> Self:
        table = read_table(path)
        with errors_in(path):
            return cls.from_dict(table)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, from which `from_dict` builds the same settings."""
        return {"format": FORMAT, **asdict(self), "hidden": list(self.hidden)}

    @property
    def gae_lambda(self) -> float:
        """The lambda of GAE, or of Q(lambda)."""
        return self.trace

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
        """Decisions in an episode that does not end early."""
        return -(-self.episode_steps // self.hold)

    @property
    def rounds(self) -> int:
        """Each plays an episode in every world, and learns from them."""
        return -(-self.world_steps // (self.worlds * self.episode_steps))


def _accept_gae_lambda(init: Callable[..., None]) -> Callable[..., None]:
    """A second field would not do: `dataclasses.replace` passes every field, and so hides which one is new."""

    @wraps(init)
    def accepting(self: TrainSettings, **settings: Any) -> None:
        if "gae_lambda" in settings:
            settings["trace"] = _check_setting("gae_lambda", settings.pop("gae_lambda"))
        init(self, **settings)

    return accepting


TrainSettings.__init__ = _accept_gae_lambda(TrainSettings.__init__)  # type: ignore[method-assign]

SETTING_NAMES = (*(field.name for field in fields(TrainSettings)), "gae_lambda")
OPTION_NAMES = (*(field.name for field in fields(Config)), "max_cycles")


def read_table(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A training or sweep file, unchecked. Letter case means nothing in one, nor do quotes round a number."""
    text = read_text(path, MAX_FILE_BYTES)
    with errors_in(path):
        if not text.strip():
            raise ValueError("the file is empty; give at least one setting.")
        return _normalise_keys(_unquote(parse_toml(text.lower().replace("\N{NO-BREAK SPACE}", " "))))


def settings_toml(settings: TrainSettings) -> str:
    import tomli_w

    table = settings.to_dict()
    table["env"] = {name: value for name, value in table["env"].items() if value is not None}  # TOML has no None
    return tomli_w.dumps(table)


def _normalise_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    """A copy in which every key, at any depth, is in lower case with underscores: Learning-Rate is learning_rate."""
    normalised: dict[str, Any] = {}
    for key, value in table.items():
        name = "_".join(str(key).lower().replace("-", "_").split())
        if name in normalised:
            raise ValueError(f"the key {name!r} is given twice; keep one.")
        normalised[name] = _normalise_keys(value) if isinstance(value, Mapping) else value
    return normalised


def _unquote(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unquote(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_unquote(each) for each in value]
    return read_value(value) if isinstance(value, str) else value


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
    return make_config(**{"num_boxes": DEFAULT_BOXES} | {name: _lower_case(value) for name, value in options.items()})


def _lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _check_setting(name: str, value: Any) -> Any:
    if name in _WHOLE_RANGES:
        return check_whole(name, value, *_WHOLE_RANGES[name])
    if name in _REAL_RANGES:
        return check_real(name, value, *_REAL_RANGES[name])
    if name in ("learner", "teacher"):
        return check_choice(name, _lower_case(value), LEARNERS if name == "learner" else POLICY_NAMES)
    if name == "mirror":
        return check_flag(name, value)
    if name == "hidden":
        if not isinstance(value, list | tuple) or not 1 <= len(value) <= MAX_LAYERS:
            raise ValueError(f"hidden={value!r} is not allowed; list 1 to {MAX_LAYERS} layers' widths, as in [64, 64].")
        return tuple(check_whole(f"hidden[{depth}]", width, 1, MAX_WIDTH) for depth, width in enumerate(value))
    if not isinstance(value, Config):
        raise ValueError(f"{name}={value!r} is not allowed; build the settings with TrainSettings.from_dict.")
    return value
