"""Read Parquet a batch at a time.

The decoding runs in a child process, because the library meets a damaged file with a Rust panic
that prints a backtrace, or by aborting the process. Here either becomes an ordinary error.
"""

import gzip
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from sluicegate.core.errors import InputError
from sluicegate.evals.datasets.row import Row

_DECODER = Path(__file__).with_name("parquet_decoder.py")


def read_parquet(stream: BinaryIO, path: str) -> Iterator[Row]:
    """Yield rows whose lists, structs and binary values are lists, dicts and bytes."""
    with ExitStack() as stack:
        if isinstance(stream, gzip.GzipFile):  # the child must be able to seek in plain bytes
            packed, stream = stream, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(packed, stream)
            stream.flush()
        child = subprocess.Popen(
            [sys.executable, "-P", _DECODER],
            stdin=stream,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        stack.enter_context(child)
        stack.callback(child.kill)
        assert child.stdout is not None
        number = 0
        while True:
            try:
                message = pickle.load(child.stdout)  # pickled by the child, not taken from the file
            except (EOFError, pickle.UnpicklingError):
                message = "the decoder stopped"
            if message is None:
                return
            if isinstance(message, str):
                raise InputError(f"{path}: damaged or unsupported Parquet ({message!r})")
            for values in message:
                number += 1
                yield Row(values, path, number, unit="row")
