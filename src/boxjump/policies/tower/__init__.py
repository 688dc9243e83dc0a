"""The scripted team that builds a tower from below."""

from boxjump.policies.tower.team import Tower

__all__ = ["Tower"]
