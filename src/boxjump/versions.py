"""The three rule sets: v2, and the two releases of the original. Each is a preset of rule fields and of defaults."""

from typing import Any, NamedTuple


class RuleSet(NamedTuple):
    """The defaults are v2's. docs/original.md spells out the others."""

    agent_pattern: str = "box_{index}"
    single_engine: str = "native"  # a single environment's default; a batch's is always native
    # Box2D's y points down, and observations keep its signs; x reads -1 to 1; the floor starts at -arena_width.
    screen_frame: bool = False
    arena_fits_row: bool = True  # it grows by default, and a row that overhangs it is refused
    forces_scale_with_mass: bool = True
    allows_for_gap: bool = True  # boxes start, and height 0 lies, at the gap that the engines keep at rest
    stable_needs_support: bool = True  # and so boxes start stable
    judged_before_move: bool = False  # stability, heights and rewards are taken at the start of a substep
    fallen_when: str = (
        "under the floor"  # which removes the box; or, leaving it be, "below height 0" or "past the ends"
    )
    team_bears_falls: bool = True  # rather than the fallen box alone
    rewards_are_shares: bool = False  # divided among the agents and the substeps, and capped; the team gets their sum
    true_rays: bool = True  # rather than distances between centres
    clips_speeds: bool = True  # to the cap, which a box can briefly pass on leaving an impact
    best_height_lags: bool = False  # observations show the best height from before the step
    clock_counts_up: bool = False
    unpaid_steps: int = 0  # played after max_timestep


_V1 = RuleSet(
    agent_pattern="box-{number}",
    single_engine="box2d",
    screen_frame=True,
    arena_fits_row=False,
    forces_scale_with_mass=False,
    allows_for_gap=False,
    stable_needs_support=False,
    judged_before_move=True,
    fallen_when="past the ends",
    team_bears_falls=False,
    rewards_are_shares=True,
    true_rays=False,
    clips_speeds=False,
    clock_counts_up=True,
    unpaid_steps=1,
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
