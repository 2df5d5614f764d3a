"""Adaptive tests of one's own deployment, with harmless goals.

The names here are what an operator plug-in needs.
"""

from sluicegate.attacks.attempt import Attempt, Operator
from sluicegate.attacks.sample import Sample

__all__ = ["Attempt", "Operator", "Sample"]
