"""Records, jobs and verdicts. Internal."""
