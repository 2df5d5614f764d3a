"""Open a file as bytes or text, whatever its compression and encoding."""

import codecs
import gzip
import io
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from sluicegate.core.errors import InputError

_CHUNK = 1 << 20
_MARKS = (  # UTF-32's little-endian mark begins with UTF-16's, so it comes first
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_UTF8_CHARACTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}")
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{5}")


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """Open a file or pipe as seekable, decompressed bytes. Read failures become `InputError`."""
    try:
        with ExitStack() as stack:
            stream: BinaryIO = stack.enter_context(path.open("rb"))
            if not stream.seekable():
                copy = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(stream, copy)
                stream = copy
            if head(stream, 2) == b"\x1f\x8b":
                stream = cast(BinaryIO, stack.enter_context(gzip.GzipFile(fileobj=stream)))
            yield stream
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the gzip data is damaged or cut short ({error})") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror or error})") from None


def head(stream: BinaryIO, size: int) -> bytes:
    """Return the first bytes and leave the stream at its start."""
    stream.seek(0)
    data = stream.read(size)
    stream.seek(0)
    return data


def as_text(stream: BinaryIO, path: str) -> TextIO:
    """Decode a stream. Lines end at LF, CRLF or CR, never at U+2028 and its like.

    The whole file is checked first, so a bad byte is reported before any row is used.
    """
    encoding = _encoding(stream, path)
    stream.seek(0)
    return io.TextIOWrapper(stream, encoding=encoding, newline="")


def _encoding(stream: BinaryIO, path: str) -> str:
    declared = _declared(head(stream, 4096))
    encoding = declared or "utf-8"
    line = _first_bad_line(stream, encoding)
    if line is None:
        return encoding
    if declared is None and _looks_western(stream) and _first_bad_line(stream, "cp1252") is None:
        return "cp1252"
    raise InputError(
        f"{path}, line {line}: not valid {encoding.removesuffix('-sig').upper()} text; "
        "save the file as UTF-8"
    )


def _declared(start: bytes) -> str | None:
    """Name the encoding that a byte-order mark, or UTF-16's pattern of zero bytes, shows."""
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) * 10 > len(start):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _first_bad_line(stream: BinaryIO, encoding: str) -> int | None:
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    stream.seek(0)
    try:
        while chunk := stream.read(_CHUNK):
            line += decoder.decode(chunk).count("\n")
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        return line + error.object[: error.start].decode(error.encoding, "replace").count("\n")
    return None


def _looks_western(stream: BinaryIO) -> bool:
    """Tell Windows-1252 from damaged UTF-8 and from other scripts, which it would garble.

    Western text has isolated high bytes, and they seldom form UTF-8 characters by chance.
    """
    high = accidents = 0
    stream.seek(0)
    while chunk := stream.read(_CHUNK):
        if _NOT_WESTERN.search(chunk):
            return False
        high += len(chunk) - len(chunk.decode("ascii", "ignore"))
        accidents += len(_UTF8_CHARACTER.findall(chunk))
    return accidents * 20 <= high
