"""Ready-made teams: each maps the observations of whole worlds to an action for every box."""

from boxjump.policies.evaluation import evaluate
from boxjump.policies.loading import POLICY_NAMES, load_policy
from boxjump.policies.policy import Policy

__all__ = ["POLICY_NAMES", "Policy", "evaluate", "load_policy"]
