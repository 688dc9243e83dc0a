import numpy as np
import pytest

from boxjump.render.scene import Scene


def _make_scene(centres=((15, 0.5),), **changes):
    x, y = np.array(centres, np.float32).T
    width, height = changes.get("box_width", 1.0), changes.get("box_height", 1.0)
    arena_width, best_y = changes.get("arena_width", 30.0), changes.get("best_y", float(y.max()))
    fields = {
        "x": x,
        "y": y,
        "box_width": width,
        "box_height": height,
        "floor_left": 0.0,
        "floor_right": arena_width,
        "arena_width": arena_width,
        "best_height": best_y / height - 0.5,
        "best_y": best_y,
        "steps_taken": 0,
        "max_timestep": 400,
        "step_seconds": 0.025,
    }
    for name, default in {"angle": 0, "vx": 0, "vy": 0, "in_play": True, "stable": True}.items():
        fields[name] = np.full(len(x), changes.pop(name, default), bool if default is True else np.float32)
    for name, dtype in {"width": np.float32, "height": np.float32, "density": np.float32, "present": bool}.items():
        if name in changes:
            fields[name] = np.full(len(x), changes.pop(name), dtype)
    for name in ("platforms", "marks"):
        if name in changes:
            fields[name] = np.array(changes.pop(name), np.float32).reshape(-1, 4)
    return Scene(**fields | changes)


@pytest.fixture
def make_scene():
    """Builds a scene from box centres. A per-box field takes one value for all, or a list."""
    return _make_scene
