"""Opens what earlier releases stored: the modules that their pickles name, and their snapshots' fields."""

from pkgutil import resolve_name
from typing import Any

import numpy as np

from _boxcommon.imports import alias_modules

# For each module that is gone, where its classes are now.
_REMOVED_MODULES: dict[str, dict[str, str]] = {
    "boxjump.physics": {},
    "boxjump.physics.reference": {"History": "boxjump.backends.box2d"},
    "boxjump.cuda": {},
    "boxjump.cuda.simulation": {"CudaSimulation": "boxjump._compat"},
    "boxjump.policies.tower.mechanics": {"Mechanics": "boxjump.policies.tower_schedule"},
    "boxjump.policies.tower.team": {"Tower": "boxjump.policies.tower"},
    "boxjump.policies.tower.timetable": {
        "Beat": "boxjump.policies.tower_schedule:Lift",
        "Timetable": "boxjump.policies.tower_schedule:Schedule",
    },
}


def alias_removed_modules() -> None:
    alias_modules(_REMOVED_MODULES)


class CudaSimulation:
    """What old pickles of a batch on a GPU name. An instance becomes a `Simulation` as it is loaded."""

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self.__class__ = resolve_name("boxjump.simulation:Simulation")
        self.__setstate__(saved | {"device": "cuda"})


_RENAMED_IN_SNAPSHOT_2 = {
    "world.random_high": "world.rng_high",
    "world.random_low": "world.rng_low",
    "world.earlier_best": "world.previous_best",
    "world.playing": "world.active",
    "world.over": "world.done",
    "world.stepping": "world.was_active",
    "world.restart": "world.needs_reset",
    "box.remembered": "box.cached_contacts",
    "box.calm": "box.rest_substeps",
} | {f"memory.{name}": f"contact_cache.{name}" for name in ("key", "normal1", "normal2", "tangent")}


def upgrade_snapshot_fields(fields: dict[str, Any], snapshot_format: int, options: dict[str, Any]) -> dict[str, Any]:
    """A snapshot's fields as the current format has them."""
    if snapshot_format < 2:
        fields = {_RENAMED_IN_SNAPSHOT_2.get(name, name): values for name, values in fields.items()}
        fields["world.gravity"] = np.full(len(fields["world.clock"]), options["gravity"], np.float32)
    return fields
