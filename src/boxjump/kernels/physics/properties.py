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


class Weights(NamedTuple):
    """What a constraint needs of its bodies. The ground takes its box's."""

    a_linear: Floats  # inverse mass
    b_linear: Floats
    a_angular: Floats  # inverse inertia
    b_angular: Floats
    friction: Floats
    half_height: Floats  # the lesser


@inlined
def weights_of(a: Row, b: Row, physics: Constants, on_ground: bool) -> Weights:
    first, second = properties(a, physics), properties(b, physics)
    return Weights(
        first.inverse_mass,
        second.inverse_mass,
        first.inverse_inertia,
        second.inverse_inertia,
        second.floor_friction if on_ground else second.box_friction,
        min(first.half_height, second.half_height),
    )


@inlined
def _own_weights(constraint: Row, physics: Constants, on_ground: bool) -> Weights:
    c = constraint
    return Weights(c.a_linear, c.b_linear, c.a_angular, c.b_angular, c.friction, c.half_height)


@inlined
def _default_weights(constraint: Row, physics: Constants, on_ground: bool) -> Weights:
    friction, one = floats(physics.floor_friction if on_ground else physics.box_friction), floats(1)
    return Weights(one, one, one, one, friction, floats(physics.half_height))


weights = select_by_field("friction", present=_own_weights, absent=_default_weights)


@inlined
def _set_weights(constraint: Row, given: Weights) -> None:
    c = constraint
    c.a_linear, c.b_linear, c.a_angular, c.b_angular, c.friction, c.half_height = given


@inlined
def _keep_weights(constraint: Row, given: Weights) -> None:
    pass


set_weights = select_by_field("friction", present=_set_weights, absent=_keep_weights)
