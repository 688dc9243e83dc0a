"""The options under which no tower can be built this way."""

from boxjump.config import Config
from boxjump.policies.tower.mechanics import Mechanics
from boxjump.policies.tower.timetable import least_reach, reach

_LONGEST_EPISODE = 1_000_000  # steps that a float32 clock tells apart with room to spare
_LONGEST_STEP = 0.1  # s. An action held for longer is too coarse to line boxes up with
_LEAST_GAP = 0.04  # m between the starts of boxes that can turn
_MOST_DRAG = 0.9  # as a share of a push


def check_buildable(config: Config, mechanics: Mechanics) -> None:
    """Raise ValueError, with the remedy, if the team could not build."""
    if fault := _fault(config, mechanics):
        raise ValueError(f"The 'tower' policy cannot build here: {fault}.")


def _fault(config: Config, mechanics: Mechanics) -> str | None:
    if not config.include_time:
        return "it keeps time by the clock in its observations; set include_time=True"
    if config.max_timestep > _LONGEST_EPISODE:
        return f"the clock is too coarse at max_timestep={config.max_timestep}; use at most {_LONGEST_EPISODE}"
    if config.num_boxes > 1 and 2 * config.random_spacing >= config.spacing:
        return (
            f"a box takes its turn from where it starts, which random_spacing={config.random_spacing:g} hides; "
            f"keep that under half of spacing={config.spacing:g}"
        )
    closest = round(config.box_width + _LEAST_GAP, 6)
    if config.num_boxes > 1 and not config.fixed_rotation and config.spacing < closest:
        return (
            f"at spacing={config.spacing:g} the first box to jump rubs on its neighbours and spins; "
            f"raise spacing to {closest:g}, or set fixed_rotation=True"
        )
    if config.step_seconds > _LONGEST_STEP * (1 + 1e-9):
        return (
            f"an action lasts {config.step_seconds:g} s, too long to steer by; lower physics_steps_per_action or "
            f"physics_timestep_multiplier until it is at most {_LONGEST_STEP:g} s"
        )
    if config.gravity == 0:
        return "at gravity=0 a jump never lands; raise gravity"
    if mechanics.drag > _MOST_DRAG * mechanics.push:
        return (
            f"at friction={config.friction:g} and gravity={config.gravity:g} a box can hardly walk; lower either, "
            "or physics_timestep_multiplier"
        )
    if reach(mechanics, mechanics.jump_speed, runway=0) < least_reach(config):
        return (
            f"a jump of {mechanics.rise(mechanics.jump_speed):.2f} m leaves no time for a box of "
            f"{config.box_width:g} x {config.box_height:g} m to slide underneath; "
            "lower gravity, box_height or box_width"
        )
    return None
