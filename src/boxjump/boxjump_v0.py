"""Box Jump's v0 rules, under PettingZoo's conventional names."""

from boxjump.box_env import constructors_for

__all__ = ["env", "parallel_env", "raw_env"]

env, parallel_env, raw_env = constructors_for("v0")
