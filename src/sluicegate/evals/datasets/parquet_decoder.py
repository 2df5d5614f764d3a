"""The child process of `parquet.py`. It reads the file that is its standard input.

It writes pickles: a list of rows for each batch, then None when done or a string on failure.
"""

import pickle
import sys

_BATCH_ROWS = 256  # small, because a row may hold an image


def _send(message: object) -> None:
    sys.stdout.buffer.write(pickle.dumps(message))
    sys.stdout.buffer.flush()


def _decode() -> None:
    import arro3.io

    for batch in arro3.io.read_parquet(sys.stdin.buffer):
        names = batch.column_names
        for start in range(0, batch.num_rows, _BATCH_ROWS):
            part = batch.slice(start, min(_BATCH_ROWS, batch.num_rows - start))
            columns = [column.to_pylist() for column in part.columns]
            _send([dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)])


if __name__ == "__main__":
    try:
        _decode()
    except BaseException as error:  # a Rust panic is no Exception
        _send(str(error).rpartition("`Err` value: ")[2][:200])
    else:
        _send(None)
