"""The samples hold `record(0)` to `record(139)`, saved as their names say by pyarrow 27, Polars 2.2
and DuckDB 2.0. DuckDB wrote `types`, and pyarrow `int96`.
"""

import random
import tracemalloc
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import arro3.core
import arro3.io
import pytest

from sluicegate.core.errors import InputError
from sluicegate.evals.datasets import read_rows
from sluicegate.evals.datasets.parquet import read_parquet

FILES = Path(__file__).with_name("parquet_files")
SAMPLES = [
    "duckdb-lz4-v2",
    "polars-zstd",
    "pyarrow-brotli-v2",
    "pyarrow-gzip-small-pages",
    "pyarrow-snappy-row-groups",
    "pyarrow-uncompressed-v2-delta",
]


def record(n):
    turns = [{"role": "user", "content": f"Café {n}"}, {"role": "assistant", "content": None}, None]
    return {
        "id": n * 1000 - 7,
        "prompt": None if n % 7 == 3 else f"Question {n * n} 日本",
        "topic": ["law", "art"][n % 2],
        "label": None if n % 5 == 4 else n % 3 == 0,
        "score": n / 4,
        "wide": [-(2**63), 2**63 - 1, n][n % 3],
        "messages": None if n % 5 == 4 else turns[: n % 5],
        "image": None if n % 4 == 1 else {"bytes": bytes([n, 255]), "path": None},
        "grid": [[n, None], [], None][: n % 4],
    }


def sample(name):
    return (FILES / f"{name}.parquet").read_bytes()


def read(data):
    return [row.values for row in read_parquet(BytesIO(data), "a.parquet")]


@pytest.mark.parametrize("name", SAMPLES)
def test_every_writer_and_encoding_gives_the_same_records(name):
    assert read(sample(name)) == [record(n) for n in range(140)]


def test_types_that_json_lacks_become_text():
    assert read(sample("types")) == [
        {
            "day": "2024-02-29",
            "local": "2024-02-29T12:30:01.500000",
            "utc": "2024-02-29T12:30:00+00:00",
            "fine": "1969-12-31T23:59:59.000000001",
            "coarse": "2024-02-29T12:30:01.500",
            "time": "12:30:00",
            "never": 2**31 - 1,
            "price": "-1.50",
            "fortune": "-12345678901234567890123456789012.5",
            "unsigned": 2**64 - 1,
            "uuid": "12345678-1234-5678-1234-567812345678",
            "named": {"a": 1, "b": None},
            "numbered": [[1, "a"]],
            "choice": "ok",
        }
    ]
    assert read(sample("int96")) == [
        {"at": "2024-02-29T12:30:00", "half": 1.5, "nothing": None, "pair": [1, 2]}
    ]


def test_a_large_row_group_streams(tmp_path):
    images = arro3.core.Array(
        [n.to_bytes(2) * 5000 for n in range(3000)], arro3.core.DataType.binary()
    )
    path = tmp_path / "images.parquet"
    table = arro3.core.Table.from_pydict({"image": images})
    arro3.io.write_parquet(table, path, write_batch_size=10)
    tracemalloc.start()
    try:
        size = sum(len(row.values["image"]) for row in read_rows(path))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert size == 30_000_000
    assert peak < size / 3


def test_a_changed_letter_fails_the_checksum():
    data = sample("pyarrow-snappy-row-groups")
    with pytest.raises(InputError, match="checksum"):
        read(data.replace(b"Question", b"Quastion", 1))


def test_a_row_cannot_fill_the_memory(monkeypatch):
    monkeypatch.setattr("sluicegate.evals.datasets.parquet.assembly.MOST_VALUES", 12)
    with pytest.raises(InputError, match="a row has more than 12 values"):
        read(sample("polars-zstd"))


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "past the end"),
        (b"prompt,label\nHello,0\n", "footer is missing"),
        (b"PARE" + bytes(20) + b"PARE", "encrypted"),
        (b"PAR1" + b"\x1c" * 5000 + (5000).to_bytes(4, "little") + b"PAR1", "recursion"),
    ],
    ids=["empty", "csv", "encrypted", "deep"],
)
def test_an_unreadable_file_is_named_with_its_fault(data, reason):
    with pytest.raises(InputError, match=f"a.parquet: damaged or unsupported Parquet .*{reason}"):
        read(data)


@pytest.mark.parametrize("name", [*SAMPLES, "types", "int96"])
def test_damage_gives_every_row_or_an_input_error(name, capfd):
    chance, original = random.Random(name), sample(name)
    rows = len(read(original))
    for _ in range(60):
        data = bytearray(original)
        for _ in range(chance.randint(1, 3)):
            data[chance.randrange(len(data))] = chance.choice([0, 255, chance.randrange(256)])
        with suppress(InputError):
            assert len(read(data)) == rows
    assert capfd.readouterr().err == ""
