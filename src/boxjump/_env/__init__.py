"""What the PettingZoo and Gymnasium environments share, and their names in those libraries' registries."""

import gymnasium
import pettingzoo

from boxjump.config import RULE_SETS

_GYMNASIUM_FORMS: dict[str, dict[str, object]] = {
    "BoxJump": {
        "entry_point": "boxjump.adapters.gymnasium:BoxJumpTeamEnv",
        "vector_entry_point": "boxjump.vector_env:BoxJumpVectorEnv",
    },
    "BoxJumpTuple": {"entry_point": "boxjump.adapters.gymnasium:BoxJumpTupleEnv"},
}
# The environments check their own calls, and an option assigned to one of Gymnasium's wrappers would stay there.
_NO_WRAPPERS = {"order_enforce": False, "disable_env_checker": True}
# Older releases of PettingZoo have no registry.
_PETTINGZOO_FORMS = {"aec": "env", "parallel": "parallel_env"} if hasattr(pettingzoo, "register") else {}


def register_environments() -> None:
    """Called on import, as neither library looks for entry points."""
    for version in RULE_SETS:
        for name, spec in _GYMNASIUM_FORMS.items():
            gymnasium.register(f"{name}-{version}", kwargs={"version": version}, **spec, **_NO_WRAPPERS)  # type: ignore[arg-type]
        for form, constructor in _PETTINGZOO_FORMS.items():
            pettingzoo.register(form, f"boxjump-{version}", f"boxjump.boxjump_{version}:{constructor}")
