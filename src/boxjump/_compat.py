"""Opens what earlier releases stored: the modules that their pickles name, and their snapshots' fields."""

from _boxcommon.imports import alias_modules

# For each module that is gone, where its classes are now.
_REMOVED_MODULES: dict[str, dict[str, str]] = {
    "boxjump.physics": {},
    "boxjump.physics.reference": {"History": "boxjump.kernels.physics.reference"},
    "boxjump.policies.tower.mechanics": {"Mechanics": "boxjump.policies.tower_schedule"},
    "boxjump.policies.tower.team": {"Tower": "boxjump.policies.tower"},
    "boxjump.policies.tower.timetable": {
        "Beat": "boxjump.policies.tower_schedule:Lift",
        "Timetable": "boxjump.policies.tower_schedule:Schedule",
    },
}


def alias_removed_modules() -> None:
    alias_modules(_REMOVED_MODULES)
