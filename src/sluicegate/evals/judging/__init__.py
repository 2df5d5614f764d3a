"""Judges saved exchanges, and measures judges against labels and against each other."""
