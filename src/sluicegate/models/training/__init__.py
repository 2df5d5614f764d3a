"""Fits the built-in detectors. Only `adapt` works without the `train` extra."""
