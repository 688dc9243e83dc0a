"""Opens what earlier releases stored: the modules that their pickles name, and their snapshots' fields."""

from _boxcommon.imports import alias_modules

# For each module that is gone, where its classes are now.
_REMOVED_MODULES: dict[str, dict[str, str]] = {
    "boxjump.physics": {},
    "boxjump.physics.reference": {"History": "boxjump.kernels.physics.reference"},
}


def alias_removed_modules() -> None:
    alias_modules(_REMOVED_MODULES)
