"""Optimal values and policies, with bounds that always hold. docs/boxesworld/solver.md says why they do."""

from boxesworld.solver.interface import Bounds, Solution, q_values, solve, warm_up
from boxesworld.solver.policy import Policy, load_policy

__all__ = ["Bounds", "Policy", "Solution", "load_policy", "q_values", "solve", "warm_up"]
