"""The numbers that shape the physics. The fixed ones are Box2D 2.3's, unless they say otherwise."""

import math

import numpy as np
from numpy.typing import NDArray

from boxjump.config import Config, Form

SKIN = 0.02  # m. Two outlines touch when they are this close: each has a skin of half of it
SLOP = 0.005  # m. Skins may overlap this much uncorrected, which keeps resting contacts from flickering
RESTING_GAP = SKIN - SLOP  # m between things at rest on one another
MAX_TRANSLATION = 2.0  # m in one substep
MAX_ROTATION = math.pi / 2  # rad in one substep
SUPPORT_NORMAL_Y = 0.5  # a contact supports a box if its normal's y is at least this: within 60 degrees of straight up
FLOOR_FRICTION = 0.2  # and the platforms'
FLOOR_DEPTH = 10.0  # m

VELOCITY_ITERATIONS = 30  # with 15, tall stacks fall
POSITION_ITERATIONS = 30
MAX_CORRECTION = 0.2  # m that one contact point may push in one position iteration

# Ours: an island leaves the velocity solver once no impulse changes a speed by this many m/s. What is left over is
# taken up in the next substep. A stack magnifies it, and at 1e-4 some tall ones fall, so the limit is finer above LOW.
IMPULSE_TOLERANCE = 1e-5
LOW_IMPULSE_TOLERANCE = 7e-4
LOW = 3.0  # box heights
# The velocity iterations, from 0, after which islands may stop. A check costs up to half an iteration, and an island
# that has not converged early seldom does soon after.
CHECKS = sum(1 << iteration for iteration in (1, 3, 5, 8, 11, 15, 22))

# Ours: an island that reaches above this many box heights may have more iterations. With 30, a stack of 16 is
# springy, and one in 25 sways until it falls, as in Box2D.
TALL = 13.0
TALL_VELOCITY_ITERATIONS = 60

# Ours: a pile hardly ever converges within 30 iterations, so it is over-relaxed to get as far in fewer. After the plain
# iterations, a velocity iteration makes w times its change, which speeds the slowest modes by w / (2 - w), about 2; and
# a position iteration removes twice the usual share. A stack is not a pile: it magnifies any difference from Box2D.
PILE_BOXES = 7  # the least. In smaller islands, over-relaxation would be the largest error
PILE_WIDTH = 2.0  # box widths between the outermost centres
PILE_PLAIN_ITERATIONS = 4
PILE_ITERATIONS = 17
PILE_RELAXATION = 1.35

# Ours: an island whose masses differ by more than this is solved as in `unlike_masses.py`, and never as a pile.
UNEVEN_MASS_RATIO = 3.0
MAX_DELAY = 3  # sweeps; more gains nothing

_FLOATS = (
    "dt gravity spin_decay inverse_mass inverse_inertia half_width half_height radius box_friction floor_friction "
    "floor_left floor_right"
)
PHYSICS = np.dtype([("num_bodies", np.int64)] + [(name, np.float32) for name in _FLOATS.split()], align=True)


def physics_constants(config: Config, form: Form) -> NDArray[np.void]:
    """The options as the physics reads them: an array of one PHYSICS record."""
    width, height = config.box_width, config.box_height
    values = {
        "num_bodies": config.num_boxes + form.num_crates,
        "dt": config.substep_seconds,
        "gravity": config.gravity,
        "spin_decay": max(0, 1 - config.substep_seconds * config.angular_damping),
        "inverse_mass": 1 / (width * height),
        # The solver's unit of mass is the default box's: impulses are in m/s, and this is in 1/m^2.
        "inverse_inertia": 12 / (width**2 + height**2),
        "half_width": width / 2,
        "half_height": height / 2,
        "radius": math.hypot(width, height) / 2,
        "box_friction": config.friction,
        "floor_friction": math.sqrt(config.friction * FLOOR_FRICTION),
        "floor_left": config.floor_left,
        "floor_right": config.arena_width,
    }
    return np.array([tuple(values[name] for name in PHYSICS.names or ())], PHYSICS)
