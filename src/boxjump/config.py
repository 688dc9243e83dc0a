"""The options of a world, frozen and checked once. A version is a preset of rule fields and of defaults."""

import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from _boxcommon.checks import check_choice, check_flag, check_real, check_whole, describe_unknown

MAX_BOXES = 4096
MAX_NEIGHBOURS = 64
MAX_TIMESTEP = 10**9  # the clock is 32 bits wide
MAX_ARENA_WIDTH = 1e5  # m. Positions are float32, which here still resolves half the gap between resting boxes
ENGINES = ("native", "box2d")
RENDER_MODES = ("human", "rgb_array")


class RuleSet(NamedTuple):
    """The defaults are v2's. docs/boxjump/original.md spells out the others."""

    agent_pattern: str = "box_{index}"
    single_engine: str = "native"  # a single environment's default; a batch's is always native
    # Box2D's y points down, and observations keep its signs; x reads -1 to 1; the floor starts at -arena_width.
    screen_frame: bool = False
    arena_fits_row: bool = True  # it grows by default, and a row that overhangs it is refused
    forces_scale_with_mass: bool = True
    allows_for_gap: bool = True  # boxes start, and height 0 lies, at the gap that the engines keep at rest
    stable_needs_support: bool = True  # and so boxes start stable
    rewards_before_move: bool = False  # stability, heights and rewards are taken at the start of a substep
    fallen_when: str = (
        "under the floor"  # which removes the box; or, leaving it be, "below height 0" or "past the ends"
    )
    shared_fall_penalty: bool = True  # rather than the fallen box alone
    rewards_are_shares: bool = False  # divided among the agents and the substeps, and capped; the team gets their sum
    true_rays: bool = True  # rather than distances between centres
    clips_speeds: bool = True  # to the cap, which a box can briefly pass on leaving an impact
    best_height_lags: bool = False  # observations show the best height from before the step
    clock_counts_up: bool = False
    unrewarded_steps: int = 0  # played after max_timestep


_V1 = RuleSet(
    agent_pattern="box-{number}",
    single_engine="box2d",
    screen_frame=True,
    arena_fits_row=False,
    forces_scale_with_mass=False,
    allows_for_gap=False,
    stable_needs_support=False,
    rewards_before_move=True,
    fallen_when="past the ends",
    shared_fall_penalty=False,
    rewards_are_shares=True,
    true_rays=False,
    clips_speeds=False,
    clock_counts_up=True,
    unrewarded_steps=1,
)
RULE_SETS = {"v0": _V1._replace(fallen_when="below height 0", best_height_lags=True), "v1": _V1, "v2": RuleSet()}

# The options that v1 changed, at v0's values. v1 offered them as a way to come close to v0.
V0_KWARGS: dict[str, Any] = {
    "fixed_rotation": False,
    "include_highest": True,
    "include_time": True,
    "include_num_boxes": False,
    "termination_on_fall": False,
    "physics_steps_per_action": 1,
    "physics_timestep_multiplier": 1,
}
_V0_DEFAULTS = V0_KWARGS | {"arena_width": 30, "random_spacing": 0.5, "penalty_fall": 20}
DEFAULTS: dict[str, dict[str, Any]] = {  # where they are not Config's
    "v0": _V0_DEFAULTS,
    "v1": _V0_DEFAULTS
    | {
        "arena_width": 800 / 30,
        "fixed_rotation": True,
        "include_highest": False,
        "include_time": False,
        "include_num_boxes": True,
        "termination_on_fall": True,
        "physics_steps_per_action": 6,
        "physics_timestep_multiplier": 2,
    },
    "v2": {},
}


class RewardMode(NamedTuple):
    """A reward is the rise of the best height, or else `scale` x height ** `power` / `max_timestep`."""

    rewards_rise: bool = False
    own_height: bool = False  # each agent's own height, rather than the team's greatest
    stable_only: bool = False
    scale: float = 1
    power: int = 1


REWARD_MODES = {
    "highest": RewardMode(rewards_rise=True),
    "highest_stable": RewardMode(rewards_rise=True, stable_only=True),
    "height_sq": RewardMode(own_height=True, power=2),
    "stable_sum": RewardMode(own_height=True, stable_only=True, scale=50, power=2),
    "dense_height": RewardMode(scale=50),
    "dense_height_stable": RewardMode(stable_only=True, scale=50),
    "dense_height_sq": RewardMode(scale=10, power=2),
    "dense_height_stable_sq": RewardMode(stable_only=True, scale=10, power=2),
    "dense_height_cube": RewardMode(scale=10, power=3),
    "dense_height_stable_cube": RewardMode(stable_only=True, scale=10, power=3),
}

# Inclusive limits. They are wide, and keep every float32 quantity in the physics finite.
_WHOLE_RANGES = {
    "num_boxes": (1, MAX_BOXES),
    "max_timestep": (1, MAX_TIMESTEP),
    "physics_steps_per_action": (1, 10_000),
    "neighbours": (0, MAX_NEIGHBOURS),
}
_REAL_RANGES = {
    "box_width": (0.01, 1e3),
    "box_height": (0.01, 1e3),
    "gravity": (0, 1e4),
    "friction": (0, 1e4),
    "angular_damping": (0, 1e4),
    "spacing": (0.01, 1e4),
    "random_spacing": (0, 1e4),
    "arena_width": (0.01, MAX_ARENA_WIDTH),
    "ray_length": (1e-3, 1e6),
    "physics_timestep_multiplier": (1e-3, 100),
    "penalty_fall": (-1e12, 1e12),
    "penalty_fall_termination": (-1e12, 1e12),
    "termination_max_height": (1e-6, 1e12),
    "termination_reward_coef": (-1e12, 1e12),
}
_CHOICES: dict[str, Collection[str]] = {"version": RULE_SETS, "engine": ENGINES, "reward_mode": REWARD_MODES}
_IGNORED = ("world_width", "world_height")


@dataclass(frozen=True, kw_only=True)
class Config:
    """Every option, resolved; docs/boxjump/rules.md says what each means. Build one with `make_config`."""

    version: str = "v2"
    engine: str = "native"
    num_boxes: int = 4
    fixed_rotation: bool = False
    max_timestep: int = 400
    reward_mode: str = "highest"
    box_width: float = 1.0
    box_height: float = 1.0
    gravity: float = 10.0
    friction: float = 0.8
    angular_damping: float = 1.0
    spacing: float = 1.5
    random_spacing: float = 0.2
    arena_width: float = 30.0  # unless given, it grows to hold the row
    ray_length: float = 1.0
    include_highest: bool = True
    include_time: bool = True
    agent_one_hot: bool = False
    include_num_boxes: bool = False
    physics_steps_per_action: int = 1
    physics_timestep_multiplier: float = 1.0
    penalty_fall: float = 0.0
    termination_on_fall: bool = False
    penalty_fall_termination: float = -100.0
    termination_max_height: float | None = None
    termination_reward_coef: float = 100.0
    reward_only_biggest_tower: bool = False
    neighbours: int = 0
    include_body: bool = False
    continuous_actions: bool = False

    @property
    def substep_seconds(self) -> float:
        return self.physics_timestep_multiplier / 40

    @property
    def step_seconds(self) -> float:
        return self.substep_seconds * self.physics_steps_per_action

    @property
    def agents(self) -> list[str]:
        return [self.rules.agent_pattern.format(index=index, number=index + 1) for index in range(self.num_boxes)]

    @property
    def rules(self) -> RuleSet:
        return RULE_SETS[self.version]

    @property
    def floor_left(self) -> float:
        """The floor runs from here to `arena_width`."""
        return -self.arena_width if self.rules.screen_frame else 0


class TaskValue(NamedTuple):
    """One that a task appends to each observation."""

    name: str
    low: float
    high: float


class Form(NamedTuple):
    """What a task or a start changes about the state's tables, the compiled step and the observation's size."""

    general: bool = False  # each body has its own size and mass, and each world its own friction and platforms
    num_crates: int = 0
    task_values: tuple[TaskValue, ...] = ()


PLAIN = Form()


def describe_engine(config: Config, form: Form) -> str:
    return f"the native engine for {describe_rotation(config)} boxes{' of any size and mass' * form.general}"


def describe_rotation(config: Config) -> str:
    return "fixed" if config.fixed_rotation else "rotating"


def describe_team(config: Config) -> str:
    """As in "16 rotating boxes"."""
    return f"{config.num_boxes} {describe_rotation(config)} {'box' if config.num_boxes == 1 else 'boxes'}"


def make_config(single: bool = False, /, **options: Any) -> Config:
    """Check the keywords that a user gave, and fill in the rest, for a `single` environment or a batch.

    Raises ValueError naming the first bad one.
    """
    for name in _IGNORED:
        if options.pop(name, None) is not None:
            warnings.warn(f"{name} has no effect; arena_width sets the width of the floor.", stacklevel=3)
    if (max_cycles := options.pop("max_cycles", None)) is not None:
        max_cycles = check_whole("max_cycles", max_cycles, 1, MAX_TIMESTEP)
        if check_option("max_timestep", options.setdefault("max_timestep", max_cycles)) != max_cycles:
            raise ValueError(
                f"max_cycles={max_cycles} and max_timestep={options['max_timestep']} are the same option; give one."
            )
    for name in ("engine", "arena_width", "termination_max_height"):
        if options.get(name) is None:
            options.pop(name, None)
    version = check_option("version", options.get("version", Config.version))
    defaults = DEFAULTS[version] | {"engine": RULE_SETS[version].single_engine if single else "native"}
    checked = {name: check_option(name, value) for name, value in (defaults | options).items()}
    given = Config(**checked)
    checked.setdefault("arena_width", max(given.arena_width, given.spacing * given.num_boxes + 6))
    config = Config(**checked)
    _check_row(config)
    return config


def check_option(name: str, value: Any) -> Any:
    """Return one option's value as a plain Python object."""
    if name in _WHOLE_RANGES:
        return check_whole(name, value, *_WHOLE_RANGES[name])
    if name in _REAL_RANGES:
        return check_real(name, value, *_REAL_RANGES[name])
    if name in _CHOICES:
        return check_choice(name, value, _CHOICES[name])
    known = [field.name for field in fields(Config)]
    if name not in known:
        known += [other for other in ("max_cycles", "render_mode", "task") if other != name]
        # Python's own words come last. TorchRL looks for them, to find out which keywords an environment takes.
        raise UnknownOptionError(f"{describe_unknown('option', name, known)} (unexpected keyword argument {name!r})")
    return check_flag(name, value)


class UnknownOptionError(ValueError, TypeError):
    """A misspelt keyword: a TypeError to Python, and a ValueError like every other bad option."""


def read_value(text: str) -> Any:
    """The number, flag or None that the text spells; otherwise the text itself."""
    for number in (int, float):
        with suppress(ValueError):
            return number(text.replace("\N{MINUS SIGN}", "-"))
    return {"true": True, "false": False, "none": None}.get(text.strip().lower(), text)


def check_render_mode(value: Any) -> str | None:
    return None if value is None else check_choice("render_mode", value, RENDER_MODES)


def _check_row(config: Config) -> None:
    if config.spacing < config.box_width:
        raise ValueError(
            f"spacing={config.spacing:g} is under box_width={config.box_width:g}, so the boxes would start inside "
            "one another; raise spacing, or lower box_width."
        )
    if config.arena_width > MAX_ARENA_WIDTH:
        raise ValueError(
            f"{config.num_boxes} boxes at spacing={config.spacing:g} need an arena {config.arena_width:g} m wide, and "
            f"positions are too coarse beyond {MAX_ARENA_WIDTH:g} m; lower num_boxes or spacing."
        )
    row = config.spacing * (config.num_boxes - 1) + config.box_width + 2 * config.random_spacing
    if row > config.arena_width * (1 + 1e-12):  # an exact fit is not refused for rounding
        overhang = (
            f"{config.num_boxes} boxes can span {row:g} m at the start, but arena_width={config.arena_width:g}; "
            "raise arena_width, or lower num_boxes, spacing or random_spacing."
        )
        if config.rules.arena_fits_row:
            raise ValueError(overhang)
        warnings.warn(f"Some boxes may overhang the floor: {overhang}", stacklevel=4)
