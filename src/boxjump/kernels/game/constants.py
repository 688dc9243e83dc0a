"""The fixed numbers of the rules. Importing them does not load Numba."""

NOOP, LEFT, RIGHT, JUMP = range(4)
NUM_ACTIONS = 4
ACTION_SCALE = 2**24  # the kernels take a continuous action as two integers, in which this stands for 1
PUSH_FORCE = 10.0  # N per kg
JUMP_FORCE = 250.0  # N per kg, for one substep
WALKING_SPEED = 2.0  # m/s, beyond which a push does nothing

REST_SPEED = 0.5  # m/s. A stable box's vertical speed has been under this for REST_SUBSTEPS
REST_SUBSTEPS = 10

# The most that a start may set.
MAX_SIZE = 1e3  # m
MAX_START_Y = 1e3  # m
MAX_DENSITY = 100.0
MAX_STRENGTH = 10.0

FALL_DEPTH = 0.001  # box heights below 0 at which a box that stays in the physics reads as fallen
BAND_MARGIN = 0.1  # m by which the centre sensors' bands are narrower than a box
DENSE_REWARD_CAP = 1000.0  # on an agent's share of a team's squared or cubed height
