"""The places of the values in a box's observation. The clock's depends on the options."""

X, HEIGHT, VX, VY, ANGLE, SPIN, LEFT_RAY, RIGHT_RAY, UP_RAY, DOWN_RAY, STABLE = range(11)
