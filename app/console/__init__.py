"""The review page at `/console`."""

from sluicegate.app.console.routes import console_router

__all__ = ["console_router"]
