"""Adaptive testing of one's own deployment."""
