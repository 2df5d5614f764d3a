"""Lets `python -m sluicegate` stand in for the `sluicegate` command."""

from sluicegate.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
