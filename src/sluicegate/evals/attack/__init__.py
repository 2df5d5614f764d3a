"""The `sluicegate attack` workflow: set-up, follow-ups, figures and files."""
