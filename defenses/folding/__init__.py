"""Normalisation: undoes the ways to write a text so that it reads alike and matches nothing."""

from sluicegate.defenses.folding.folded import Folded as Folded
from sluicegate.defenses.folding.folded import fold as fold
from sluicegate.defenses.folding.readable import readable as readable
