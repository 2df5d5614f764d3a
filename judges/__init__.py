"""Judges, which score finished exchanges."""
