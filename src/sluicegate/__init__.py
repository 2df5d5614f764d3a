"""Sluicegate: an OpenAI-compatible guarded proxy."""
