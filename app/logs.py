"""Logs as one JSON object a line, on standard error."""

import logging
import sys
import traceback
from datetime import UTC, datetime

from sluicegate.wire.codec import dumps

_STANDARD = {*logging.makeLogRecord({}).__dict__, "message", "asctime", "color_message"}


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "event": record.getMessage(),
            **{key: value for key, value in vars(record).items() if key not in _STANDARD},
        }
        if record.exc_info and (error := record.exc_info[1]):
            # The kind and the place only: an exception's message can quote a caller's text.
            frames = traceback.extract_tb(error.__traceback__)
            line["error"] = type(error).__name__
            line["trace"] = [f"{frame.filename}:{frame.lineno}" for frame in frames]
        try:
            return dumps(line).decode()
        except TypeError:
            return dumps({key: str(value) for key, value in line.items()}).decode()


def configure_logging(level: str) -> None:
    """`level` applies to Sluicegate. Libraries, whose debug lines hold bodies, only warn."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("sluicegate").setLevel(level.upper())
    logging.raiseExceptions = False  # a full disk must not turn every request into a traceback
