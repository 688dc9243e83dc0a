"""Checks a `Start`, fills in its defaults, and turns it into the state's fields."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxjump.config import REWARD_MODES, Config
from boxjump.kernels.game.constants import MAX_DENSITY, MAX_SIZE, MAX_START_Y, MAX_STRENGTH, REST_SPEED, REST_SUBSTEPS
from boxjump.kernels.game.observation_layout import speed_limits
from boxjump.kernels.physics.constants import FLOOR_DEPTH, FLOOR_FRICTION, RESTING_GAP
from boxjump.kernels.state import MAX_PLATFORMS, Fields
from boxjump.tasks.interface import Start, TaskError
from boxjump.tasks.overlap import find_supported

MIN_SIZE = 0.01  # m, of a body or a platform
POSE = "x", "y", "angle", "vx", "vy", "spin"
PER_WORLD = "gravity", "friction"

Values = dict[str, NDArray[Any]]  # by the names of `Start`'s fields, each of its full shape


def start_ranges(config: Config) -> dict[str, tuple[float, float]]:
    """Inclusive limits. They are wide, and keep every float32 quantity in the physics finite."""
    speed, spin = speed_limits(config)
    return {
        "x": (-config.arena_width, 2 * config.arena_width),
        "y": (0, MAX_START_Y),
        "angle": (-1e4, 1e4),
        "vx": (-speed, speed),
        "vy": (-speed, speed),
        "spin": (-spin, spin),
        "width": (MIN_SIZE, MAX_SIZE),
        "height": (MIN_SIZE, MAX_SIZE),
        "density": (1 / MAX_DENSITY, MAX_DENSITY),
        "strength": (0, MAX_STRENGTH),
        "present": (0, 1),
        "gravity": (0, 1e4),
        "friction": (0, 1e4),
    }


def check_start(start: Start, config: Config, worlds: int, bodies: int) -> Values:
    """The fields that are given, but for `data`."""
    given = {name: value for name, value in vars(start).items() if value is not None and name != "data"}
    if given and config.version != "v2":
        raise TaskError(f"{next(iter(given))} cannot be set under the rules of {config.version}; use version='v2'.")
    values, ranges = {}, start_ranges(config)
    for name, value in given.items():
        if name == "platforms":
            values[name] = _check_platforms(as_numbers(name, value), ranges["x"], worlds)
            continue
        shape, in_words = ((worlds,), "(W,)") if name in PER_WORLD else ((worlds, bodies), "(W, bodies)")
        values[name] = _broadcast(name, as_numbers(name, value).astype(float), shape, in_words)
        _check_range(name, values[name], *ranges[name])
    for name in ("angle", "spin") if config.fixed_rotation else ():
        if name in values and values[name].any():
            raise TaskError(
                f"{name} is not 0, but these boxes cannot rotate; leave it out, or use fixed_rotation=False."
            )
    if "present" in values:
        if (values["present"] % 1).any():
            raise TaskError("present holds a fraction; use True or False.")
        values["present"] = values["present"] != 0
        if not values["present"][:, : config.num_boxes].any(axis=1).all():
            raise TaskError("present leaves a world with no agent; keep at least one.")
    return values


def as_numbers(name: str, value: Any) -> NDArray[Any]:
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):  # ragged lists
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise TaskError(f"{name} is {value!r:.60}; use an array of numbers.")
    return array


def _broadcast(name: str, array: NDArray[Any], shape: tuple[int, ...], in_words: str) -> NDArray[Any]:
    try:
        return np.broadcast_to(array, shape)
    except ValueError:
        raise TaskError(
            f"{name} has shape {array.shape}; use one that broadcasts to {in_words}, which is {shape}. "
            "Bodies are the agents, then the crates. For a value that a world's bodies share, add [:, None]."
        ) from None


def _check_range(name: str, array: NDArray[Any], low: float, high: float) -> None:
    if array.size and not low <= array.min() <= array.max() <= high:
        wrong = array[~((array >= low) & (array <= high))][0]
        raise TaskError(f"{name} holds {wrong:g}; use numbers from {low:g} to {high:g}.")


def _check_platforms(given: NDArray[Any], x_range: tuple[float, float], worlds: int) -> NDArray[np.float64]:
    given = given.reshape(0, 4) if given.shape == (0,) else np.atleast_2d(given)
    if given.shape[-1] != 4 or given.shape[-2] > MAX_PLATFORMS:
        raise TaskError(
            f"platforms has shape {given.shape}; use (W, up to {MAX_PLATFORMS}, 4), each as left, right, bottom, top."
        )
    platforms = np.zeros((worlds, MAX_PLATFORMS, 4))
    count = given.shape[-2]
    platforms[:, :count] = _broadcast("platforms", given, (worlds, count, 4), "(W, platforms, 4)")
    _check_range("A platform's left or right", platforms[..., :2], *x_range)
    _check_range("A platform's bottom or top", platforms[..., 2:], -FLOOR_DEPTH, MAX_START_Y)
    platforms[platforms[..., 0] == platforms[..., 1]] = 0
    sizes = platforms[..., 1::2] - platforms[..., ::2]
    if (wrong := (sizes[..., 0] != 0) & (sizes.min(axis=-1) < 0.999 * MIN_SIZE)).any():
        raise TaskError(
            f"platforms holds {platforms[wrong][0].tolist()}; give left, right, bottom and top, at least {MIN_SIZE} m "
            "apart, or make left equal to right to leave one out."
        )
    return platforms


def default_values(config: Config, uniform: NDArray[np.float64]) -> Values:
    """The plain game's start but for y, given each body's draw. Crates carry the row on to the right."""
    first_x = config.arena_width / 2 - config.spacing * (config.num_boxes - 1) / 2
    offset = 2 * config.random_spacing * uniform - config.random_spacing
    constants = dict.fromkeys(POSE[2:], 0.0) | {"width": config.box_width, "height": config.box_height}
    return {
        **{name: np.full(uniform.shape, value) for name, value in constants.items()},
        **{name: np.full(len(uniform), getattr(config, name)) for name in PER_WORLD},
        "x": first_x + np.arange(uniform.shape[1]) * config.spacing + offset,
        "density": np.ones(uniform.shape),
        "strength": np.ones(uniform.shape),
        "present": np.ones(uniform.shape, np.bool_),
        "platforms": np.zeros((len(uniform), MAX_PLATFORMS, 4)),
    }


def check_room_for_crates(config: Config, bodies: int) -> None:
    """Where they carry on the plain game's row."""
    if (x := default_values(config, np.ones((1, bodies)))["x"][0, -1]) > config.arena_width:
        raise TaskError(
            f"the last crate may begin at x={x:.3g}, past the floor's end at {config.arena_width:g}; place the bodies "
            "with Start(x=...), or raise arena_width."
        )


def complete(given: Values, config: Config, uniform: NDArray[np.float64]) -> Values:
    """Every field, with `stable` and `best_height`. Refuses a start that buries a body."""
    values = default_values(config, uniform) | given
    values["angle"] = angle = values["angle"] - np.round(values["angle"] / math.tau) * math.tau
    extent = (abs(np.sin(angle)) * values["width"] + abs(np.cos(angle)) * values["height"]) / 2
    values.setdefault("y", extent + RESTING_GAP)
    supported = values["present"]
    if given.keys() & {"x", "y", "angle", "width", "height", "platforms"}:  # the options alone may let a row overlap
        supported = find_supported(values, config)
    values["stable"] = supported & (abs(values["vy"]) < REST_SPEED)

    mode, agents = REWARD_MODES[config.reward_mode], np.s_[:, : config.num_boxes]
    counted = values["stable" if mode.rewards_rise and mode.stable_only else "present"]
    heights = (values["y"].astype(np.float32) - _rest_y(values, config)) * (1 / config.box_height)
    values["best_height"] = np.maximum((heights * counted)[agents].max(axis=1), 0)  # so that it earns no reward
    return values


def _rest_y(values: Values, config: Config) -> NDArray[np.float64]:
    """As `rules.zero_y`."""
    half: NDArray[np.float64] = values["height"] / 2
    return (half + RESTING_GAP).astype(np.float32).astype(np.float64) if config.rules.allows_for_gap else half


def pose_fields(values: Values) -> Fields:
    """Those that both forms of the state have."""
    fields = {name: values[name] for name in (*POSE, "stable")} | {
        "id": np.arange(values["x"].shape[1])[None],
        "cos": np.cos(values["angle"]),
        "sin": np.sin(values["angle"]),
        "rest_substeps": REST_SUBSTEPS * (abs(values["vy"]) < REST_SPEED),
        "in_play": values["present"],
    }
    best = dict.fromkeys(["world.best_height", "world.previous_best"], values["best_height"])
    return {f"box.{name}": value for name, value in fields.items()} | best


def friction_fields(friction: NDArray[np.float64], bodies: int) -> Fields:
    both = {"box.box_friction": friction, "box.floor_friction": np.sqrt(friction * FLOOR_FRICTION)}
    return {name: value[:, None].repeat(bodies, axis=1) for name, value in both.items()}


def general_fields(values: Values, poses: Fields, config: Config) -> Fields:
    """`poses`, with the fields and the platforms' rows of the general form."""
    width, height, present = values["width"], values["height"], values["present"]
    radius, bodies = np.hypot(width, height) / 2, width.shape[1]
    inverse_mass = config.box_width * config.box_height / (width * height * values["density"])
    own = {name: values[name] for name in ("density", "strength", "present")} | {
        "half_width": width / 2,
        "half_height": height / 2,
        "radius": radius,
        "inverse_mass": inverse_mass,
        "inverse_inertia": inverse_mass * (config.box_width**2 + config.box_height**2) / (width**2 + height**2),
        "rest_y": _rest_y(values, config),
        "greatest_half_width": (width * present).max(axis=1, keepdims=True).repeat(bodies, axis=1) / 2,
        "greatest_radius": (radius * present).max(axis=1, keepdims=True).repeat(bodies, axis=1),
    }
    fields = poses | friction_fields(values["friction"], bodies) | {f"box.{name}": value for name, value in own.items()}
    left, right, bottom, top = np.moveaxis(values["platforms"], -1, 0)
    platforms = {
        "x": (left + right) / 2,
        "y": (bottom + top) / 2,
        "cos": np.ones_like(left),
        "half_width": (right - left) / 2,
        "half_height": (top - bottom) / 2,
        "in_play": right > left,
    }
    return fields | {f"box.{name}": np.hstack([fields[f"box.{name}"], rows]) for name, rows in platforms.items()}
