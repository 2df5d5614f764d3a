"""Read one column of a row group, a page at a time."""

import mmap
import zlib
from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import islice, repeat
from typing import Any, BinaryIO

import cramjam

from sluicegate.evals.datasets.parquet.binary import (
    ParquetError,
    Struct,
    read_struct,
    take,
    unsigned,
)
from sluicegate.evals.datasets.parquet.encodings import Encoding, decode, runs
from sluicegate.evals.datasets.parquet.schema import Leaf

Entry = tuple[int, int, Any]
"""A repetition level, a definition level and a value, which is None unless fully defined."""

_DATA, _INDEX, _DICTIONARY, _DATA_V2 = range(4)
_UNCOMPRESSED, _SNAPPY, _GZIP, _LZO, _BROTLI, _LZ4, _ZSTD, _LZ4_RAW = range(8)


def read_column(stream: BinaryIO, chunk: Struct, leaf: Leaf) -> Iterator[Entry]:
    """Yield the entries of a `ColumnChunk`. Others may move the stream in between."""
    if 1 in chunk.fields:
        raise ParquetError("it only lists data that is in other files")
    metadata = chunk.get(3, Struct)
    codec, left = metadata.count(4), metadata.count(5)
    data_start, dictionary_start = metadata.count(9), metadata.count(11, 0)
    position = dictionary_start if 0 < dictionary_start < data_start else data_start
    dictionary: Sequence[Any] = ()
    while left > 0:
        stream.seek(position)
        header = read_struct(stream)
        kind, size, body = header.count(1), header.count(2), take(stream, header.count(3))
        position = stream.tell()
        if 4 in header.fields and zlib.crc32(body) != header.get(4, int) % (1 << 32):
            raise ParquetError("a page fails its checksum")
        if kind == _DICTIONARY:
            words = decode(_unpack(body, codec, size), Encoding.PLAIN, leaf.kind)
            dictionary = list(islice(words, header.get(7, Struct).count(1)))
            continue
        if kind == _DATA:
            details, page = header.get(5, Struct), _unpack(body, codec, size)
            encoding = details.count(2)
            repetitions = _prefixed_levels(page, leaf.repetition, details.count(4))
            definitions = _prefixed_levels(page, leaf.definition, details.count(3))
        elif kind == _DATA_V2:  # its levels come before the compressed part
            details, raw = header.get(8, Struct), BytesIO(body)
            encoding = details.count(4)
            repetitions = _levels(take(raw, details.count(6)), leaf.repetition)
            definitions = _levels(take(raw, details.count(5)), leaf.definition)
            size -= raw.tell()
            page = _unpack(raw.read(), codec if details.get(7, bool, True) else _UNCOMPRESSED, size)
        else:
            raise ParquetError(f"page type {kind} is not supported")
        values = decode(page, encoding, leaf.kind, dictionary)
        left -= details.count(1)
        for _ in range(details.count(1)):
            definition = next(definitions)
            if definition > leaf.definition:
                raise ParquetError("a value is nested deeper than its column")
            value = next(values) if definition == leaf.definition else None
            yield next(repetitions), definition, value


def _levels(data: bytes, highest: int) -> Iterator[int]:
    return runs(BytesIO(data), highest.bit_length()) if highest else repeat(0)


def _prefixed_levels(page: BytesIO, highest: int, encoding: int) -> Iterator[int]:
    if not highest:
        return repeat(0)
    if encoding != Encoding.RLE:
        raise ParquetError(f"encoding {encoding} of levels is not supported")
    return _levels(take(page, unsigned(page, 4)), highest)


def _unpack(data: bytes, codec: int, size: int) -> BytesIO:
    if codec == _UNCOMPRESSED:
        return BytesIO(data)
    if not size:
        return BytesIO()
    decompress = {
        _SNAPPY: cramjam.snappy.decompress_raw_into,
        _GZIP: cramjam.gzip.decompress_into,
        _BROTLI: cramjam.brotli.decompress_into,
        _ZSTD: cramjam.zstd.decompress_into,
        _LZ4_RAW: _lz4,
    }.get(codec)
    if decompress is None:
        raise ParquetError(f"compression {codec} is not supported; save it with Snappy or Zstd")
    if not 0 < size < 1 << 31:
        raise ParquetError("a page has an impossible size")
    # Mapped memory costs nothing until it is written, so a false size does no harm.
    with mmap.mmap(-1, size) as buffer:
        try:
            written = decompress(data, buffer)
        except (cramjam.DecompressionError, OSError):
            written = None
        if written != size:
            raise ParquetError("a page cannot be decompressed")
        return BytesIO(buffer)


def _lz4(data: bytes, buffer: mmap.mmap) -> int:
    return cramjam.lz4.decompress_block_into(data, buffer, output_len=len(buffer))
