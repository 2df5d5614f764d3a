"""Decode the levels and values of a page.

Each decoder is lazy, so a count in a damaged file reserves no memory, and none ends by itself:
asked for more values than there are, it raises `ParquetError`.
"""

import struct
from collections.abc import Iterator, Sequence
from enum import IntEnum
from io import BytesIO
from itertools import islice, repeat
from typing import Any

from sluicegate.evals.datasets.parquet.binary import ParquetError, take, unsigned, varint, zigzag
from sluicegate.evals.datasets.parquet.types import Physical, ValueType

_TOO_FEW = "a page has too few values"
_LAYOUTS = {
    Physical.INT32: "<i",
    Physical.INT64: "<q",
    Physical.FLOAT: "<f",
    Physical.DOUBLE: "<d",
}


class Encoding(IntEnum):
    PLAIN = 0
    PLAIN_DICTIONARY = 2
    RLE = 3
    DELTA_BINARY_PACKED = 5
    DELTA_LENGTH_BYTE_ARRAY = 6
    DELTA_BYTE_ARRAY = 7
    RLE_DICTIONARY = 8
    BYTE_STREAM_SPLIT = 9


def decode(
    page: BytesIO, encoding: int, kind: ValueType, dictionary: Sequence[Any] = ()
) -> Iterator[Any]:
    """Yield the values that are not null."""
    if encoding in (Encoding.PLAIN_DICTIONARY, Encoding.RLE_DICTIONARY):
        for index in runs(page, unsigned(page, 1)):
            if index >= len(dictionary):
                raise ParquetError("a value is missing from its dictionary")
            yield dictionary[index]
    else:
        yield from map(kind.convert, _stored(page, encoding, kind))


def runs(page: BytesIO, width: int) -> Iterator[int]:
    """Yield integers of `width` bits from a mix of repeated and bit-packed runs."""
    while True:
        length, packed = divmod(varint(page), 2)
        if length >= 1 << 31:
            raise ParquetError("a run of values is too long")
        if packed:
            yield from _bits(page, width, length * 8)
        else:
            yield from repeat(unsigned(page, (width + 7) // 8), length)


def _stored(page: BytesIO, encoding: int, kind: ValueType) -> Iterator[Any]:
    match encoding, kind.physical:
        case Encoding.PLAIN, _:
            return _plain(page, kind)
        case Encoding.RLE, Physical.BOOLEAN:
            return map(bool, runs(BytesIO(take(page, unsigned(page, 4))), 1))
        case Encoding.DELTA_BINARY_PACKED, Physical.INT32 | Physical.INT64:
            return _deltas(page, kind.size * 8)
        case Encoding.DELTA_LENGTH_BYTE_ARRAY, Physical.BYTE_ARRAY:
            return (take(page, length) for length in _lengths(page))
        case Encoding.DELTA_BYTE_ARRAY, Physical.BYTE_ARRAY | Physical.FIXED_LEN_BYTE_ARRAY:
            return _shared_prefixes(page)
        case Encoding.BYTE_STREAM_SPLIT, _ if kind.size:
            return _plain(_interleaved(page.read(), kind.size), kind)
    raise ParquetError(f"encoding {encoding} of {kind.physical.name} is not supported")


def _plain(page: BytesIO, kind: ValueType) -> Iterator[Any]:
    layout = _LAYOUTS.get(kind.physical)
    while True:
        if layout:
            yield struct.unpack(layout, take(page, kind.size))[0]
        elif kind.physical == Physical.BOOLEAN:
            yield from map(bool, _bits(page, 1, 8))
        else:
            yield take(page, kind.size or unsigned(page, 4))


def _bits(page: BytesIO, width: int, count: int) -> Iterator[int]:
    """Yield packed integers, which come in groups of eight. The last group may lack its padding."""
    if not width:
        yield from repeat(0, count)
        return
    mask = (1 << width) - 1
    for _ in range(count // 8):
        data = page.read(width)
        group = int.from_bytes(data, "little")
        for index in range(len(data) * 8 // width):
            yield group >> (index * width) & mask
        if len(data) < width:
            raise ParquetError(_TOO_FEW)


def _miniblocks(page: BytesIO, count: int, shape: tuple[int, int]) -> Iterator[Iterator[int]]:
    """Yield each miniblock's differences unread, with the page already past them."""
    per_block, size = shape
    while count > 0:
        least = zigzag(page)
        for width in take(page, per_block):
            if count <= 0:
                break
            if width > 64:
                raise ParquetError("a difference has more than 64 bits")
            packed = _bits(BytesIO(page.read(size * width // 8)), width, size)
            yield map(least.__add__, islice(packed, min(count, size)))
            count -= size


def _delta_header(page: BytesIO) -> tuple[int, int, Iterator[Iterator[int]]]:
    """Return the number of values, the first of them, and the differences that follow."""
    block, per_block, count, first = varint(page), varint(page), varint(page), zigzag(page)
    if not 0 < per_block <= block < 1 << 31 or block % (per_block * 8):
        raise ParquetError("a block of differences has an impossible size")
    return count, first, _miniblocks(page, count - 1, (per_block, block // per_block))


def _deltas(page: BytesIO, bits: int) -> Iterator[int]:
    count, value, miniblocks = _delta_header(page)
    half = 1 << (bits - 1)
    if count:
        yield (value + half) % (half * 2) - half
    for miniblock in miniblocks:
        for difference in miniblock:
            value = (value + difference + half) % (half * 2) - half  # sums wrap, as in C
            yield value
    raise ParquetError(_TOO_FEW)


def _lengths(page: BytesIO) -> Iterator[int]:
    """Return delta-encoded lengths, and leave the page at what follows them."""
    start = page.tell()
    _, _, miniblocks = _delta_header(page)
    for _ in miniblocks:
        pass
    return _deltas(BytesIO(page.getvalue()[start : page.tell()]), 32)


def _shared_prefixes(page: BytesIO) -> Iterator[bytes]:
    value = b""
    for shared, rest in zip(_lengths(page), _lengths(page), strict=True):
        if not 0 <= shared <= len(value):
            raise ParquetError("a value shares more than there is of the one before")
        value = value[:shared] + take(page, rest)
        yield value


def _interleaved(data: bytes, size: int) -> BytesIO:
    """Rejoin values that are stored as all first bytes, then all second bytes, and so on."""
    count, left = divmod(len(data), size)
    if left:
        raise ParquetError(_TOO_FEW)
    return BytesIO(b"".join(data[index::count] for index in range(count)))
