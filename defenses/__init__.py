"""The guard. Each defense is a module of its own, imported only when it is used."""

from sluicegate.defenses.guard.guard import Guard
from sluicegate.defenses.guard.inbound import Checked
from sluicegate.defenses.guard.model import GuardedModel
from sluicegate.defenses.guard.step import Step

__all__ = ["Checked", "Guard", "GuardedModel", "Step"]
