"""What a body is to the rules. In the plain form, every body is an agent of the default kind."""

from typing import NamedTuple

from boxjump.kernels.simd import Constants, Doubles, Floats, Mask, Row, doubles, floats, inlined, mask, select_by_field


class Role(NamedTuple):
    has_index: Mask  # in the observations and rewards: it is an agent, present or not, rather than a crate
    is_agent: Mask  # and is present
    strength: Floats
    rest_y: Doubles


@inlined
def _own_role(box: Row, rules: Constants) -> Role:
    has_index = box.id < rules.num_boxes
    return Role(has_index, has_index & box.present, box.strength, box.rest_y)


@inlined
def _default_role(box: Row, rules: Constants) -> Role:
    return Role(mask(True), mask(True), floats(1), doubles(rules.zero_y))


role = select_by_field("present", present=_own_role, absent=_default_role)
