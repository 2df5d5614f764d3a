"""Moves exchanges and labels between files, raters and the store."""
