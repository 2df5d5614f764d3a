"""A model server on this machine, started and kept alive for the proxy."""

from sluicegate.models.local.engines import DEFAULT_MODEL
from sluicegate.models.local.worker import LocalWorker

__all__ = ["DEFAULT_MODEL", "LocalWorker"]
