"""An incremental reader of server-sent events."""

from sluicegate.core.errors import ModelError

_BOM = b"\xef\xbb\xbf"


class EventReader:
    """Turns reads of any size into each event's data.

    Lines end at CR, LF or CRLF only. Event names are not kept: every dialect repeats them in
    the data.
    """

    def __init__(self, max_event_bytes: int) -> None:
        self._max_event_bytes = max_event_bytes
        self._line: list[bytes] = []
        self._data: list[bytes] = []
        self._size = 0
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[bytes]:
        if not chunk:
            return []
        after_cr, self._after_cr = self._after_cr, chunk.endswith(b"\r")
        if after_cr:
            chunk = chunk.removeprefix(b"\n")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        *lines, unfinished = chunk.split(b"\n")
        if lines and self._line:
            begun = b"".join(self._line)
            lines[0], self._line, self._size = begun + lines[0], [], self._size - len(begun)
        events = []
        for line in lines:
            if not line:
                if data := b"\n".join(self._data).strip():
                    events.append(data)
                self._data, self._size = [], 0
            elif (line := line.removeprefix(_BOM)).startswith(b"data:"):
                self._data.append(line[5:].removeprefix(b" "))
                self._grow(len(line))
        if unfinished:
            self._line.append(unfinished)
            self._grow(len(unfinished))
        return events

    def flush(self) -> list[bytes]:
        """At a clean end of the stream, a last event that lacks its blank line."""
        return self.feed(b"\n\n\n")

    def _grow(self, size: int) -> None:
        self._size += size
        if self._size > self._max_event_bytes:
            raise ModelError(f"An upstream event is over {self._max_event_bytes:,} bytes.")
