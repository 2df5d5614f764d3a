"""`sluicegate eval detectors`: measure a guard on labelled prompts. Internal."""
