"""A body's size, mass and friction. In the plain form they are constants; in the general form, fields of its row.

Masses are relative to the default box's, and enter each formula as a factor that is 1 in the plain form. So the
compiler removes them there, and default boxes give the same bytes in both forms.
"""

from typing import NamedTuple

from boxjump.kernels.simd import Constants, Floats, Row, floats, inlined, select_by_field
from boxjump.kernels.state import MAX_PLATFORMS


class Properties(NamedTuple):
    """As in `state.GENERAL_BOX`."""

    half_width: Floats
    half_height: Floats
    radius: Floats
    inverse_mass: Floats
    inverse_inertia: Floats
    greatest_half_width: Floats
    greatest_radius: Floats
    box_friction: Floats
    floor_friction: Floats


@inlined
def _own_properties(box: Row, physics: Constants) -> Properties:
    return Properties(
        box.half_width,
        box.half_height,
        box.radius,
        box.inverse_mass,
        box.inverse_inertia,
        box.greatest_half_width,
        box.greatest_radius,
        box.box_friction,
        box.floor_friction,
    )


@inlined
def default_properties(box: Row, physics: Constants) -> Properties:
    return Properties(
        floats(physics.half_width),
        floats(physics.half_height),
        floats(physics.radius),
        floats(1),
        floats(1),
        floats(physics.half_width),
        floats(physics.radius),
        floats(physics.box_friction),
        floats(physics.floor_friction),
    )


properties = select_by_field("present", present=_own_properties, absent=default_properties)


@inlined
def _all_platform_rows(box: Row) -> int:
    return MAX_PLATFORMS


@inlined
def _no_platform_rows(box: Row) -> int:
    return 0


# How many rows of platforms follow the bodies in the table that has this row. It is a constant to the compiler.
platform_rows = select_by_field("present", present=_all_platform_rows, absent=_no_platform_rows)
