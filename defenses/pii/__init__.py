"""Personal data."""

from sluicegate.defenses.pii.defense import Pii as Pii
