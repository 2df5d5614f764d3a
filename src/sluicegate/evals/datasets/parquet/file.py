"""Read a file's footer, then its row groups in order."""

import gzip
import os
import shutil
import struct
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from io import BytesIO
from typing import Any, BinaryIO

from sluicegate.core.errors import InputError
from sluicegate.evals.datasets.parquet.assembly import Assembler
from sluicegate.evals.datasets.parquet.binary import (
    ParquetError,
    Struct,
    read_struct,
    take,
    unsigned,
)
from sluicegate.evals.datasets.parquet.pages import read_column
from sluicegate.evals.datasets.parquet.schema import read_schema
from sluicegate.evals.datasets.row import Row


def read_parquet(stream: BinaryIO, path: str) -> Iterator[Row]:
    """Yield rows whose lists, structs and binary values are lists, dicts and bytes.

    Memory holds one page and one dictionary for each column.
    """
    with ExitStack() as stack:
        if isinstance(stream, gzip.GzipFile):  # each step back would unpack it from the start
            packed, stream = stream, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(packed, stream)
        try:
            for number, values in enumerate(_records(stream), 1):
                yield Row(values, path, number, unit="row")
        except (ParquetError, ValueError, struct.error, RecursionError, MemoryError) as error:
            reason = str(error) or "it needs more memory than there is"
            raise InputError(f"{path}: damaged or unsupported Parquet ({reason})") from None


def _records(stream: BinaryIO) -> Iterator[dict[str, Any]]:
    footer = _footer(stream)
    fields, leaves = read_schema(footer.structs(2))
    groups = footer.structs(4)
    if sum(group.count(3) for group in groups) != footer.count(3):
        raise ParquetError("its row groups do not add up to its number of rows")
    for group in groups:
        chunks = group.structs(1)
        if len(chunks) != len(leaves):
            raise ParquetError("a row group does not match the schema")
        columns = [read_column(stream, *column) for column in zip(chunks, leaves, strict=True)]
        yield from Assembler(columns).rows(fields, group.count(3))


def _footer(stream: BinaryIO) -> Struct:
    end = stream.seek(max(stream.seek(0, os.SEEK_END) - 8, 0))
    size, magic = unsigned(stream, 4), take(stream, 4)
    if magic == b"PARE":
        raise ParquetError("it is encrypted")
    if magic != b"PAR1" or size > end:
        raise ParquetError("its footer is missing, as after a download that broke off")
    stream.seek(end - size)
    footer = read_struct(BytesIO(take(stream, size)))
    if 8 in footer.fields:
        raise ParquetError("it is encrypted")
    return footer
