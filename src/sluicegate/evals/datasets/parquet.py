"""Read Parquet a batch at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from sluicegate.core.errors import InputError
from sluicegate.evals.datasets.row import Row

_BATCH_ROWS = 256  # small, because a row may hold an image


def read_parquet(stream: BinaryIO, path: str) -> Iterator[Row]:
    """Yield rows whose lists, structs and binary values are lists, dicts and bytes."""
    batches = _batches(stream)
    number = 0
    while True:
        with _failures_as_input_errors(path):
            batch = next(batches, None)
        if batch is None:
            return
        for values in batch:
            number += 1
            yield Row(values, path, number, unit="row")


def _batches(stream: BinaryIO) -> Iterator[list[dict[str, Any]]]:
    import arro3.io

    for batch in arro3.io.read_parquet(stream):
        for start in range(0, batch.num_rows, _BATCH_ROWS):
            part = batch.slice(start, min(_BATCH_ROWS, batch.num_rows - start))
            columns = [column.to_pylist() for column in part.columns]
            yield [
                dict(zip(part.column_names, values, strict=True))
                for values in zip(*columns, strict=True)
            ]


@contextmanager
def _failures_as_input_errors(path: str) -> Iterator[None]:
    """Turn the library's failures into one clear message.

    It meets damage with a Rust panic, which is a `BaseException` that cannot be imported and
    which first prints a backtrace notice straight to the process's standard error.
    """
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    except (KeyboardInterrupt, SystemExit, ImportError):
        raise
    except BaseException as error:
        detail = str(error).rpartition("`Err` value: ")[2][:200]
        raise InputError(f"{path}: damaged or unsupported Parquet ({detail!r})") from None
    finally:
        os.dup2(saved, 2)
        os.close(saved)
