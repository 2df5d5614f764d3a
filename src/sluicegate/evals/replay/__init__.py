"""Runs past traffic under another policy, and reports what would change."""
