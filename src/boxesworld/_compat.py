"""Opens what earlier releases stored: the modules that their pickles name."""

from _boxcommon.imports import alias_modules

# For each module that is gone, where its classes are now.
_REMOVED_MODULES = {
    "boxesworld.values": dict.fromkeys(("Box", "Move", "Point", "State", "Take"), "boxesworld.world"),
    "boxesworld.arrays": {"Knowledge": "boxesworld._model.arrays:InfoState", "WorldArrays": "boxesworld._model.arrays"},
    "boxesworld.states": {"LazySequence": "boxesworld._model.spaces"},
    "boxesworld.solver.controller": {"Controller": "boxesworld._model.arrays"},
    "boxesworld.solver.interface": dict.fromkeys(("Bounds", "Solution"), "boxesworld.solver"),
}


def alias_removed_modules() -> None:
    alias_modules(_REMOVED_MODULES)
