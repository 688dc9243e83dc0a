"""What can be done with one contact. Its layout picks the code for turning boxes or the cheaper code for upright."""

from boxjump.kernels.physics import clipping, turning, upright
from boxjump.kernels.simd import variants

collide = variants("two_points", present=clipping.collide, absent=upright.collide)
adopt = variants("two_points", present=turning.adopt, absent=upright.adopt)
impulses = variants("two_points", present=turning.impulses, absent=upright.impulses)
prepare = variants("two_points", present=turning.prepare, absent=upright.prepare)
overshoot = variants("two_points", present=turning.overshoot, absent=upright.overshoot)
relax = variants("two_points", present=turning.relax, absent=upright.relax)
separate = variants("two_points", present=turning.separate, absent=upright.separate)
