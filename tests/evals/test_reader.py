import gzip
import io
import json
import os
import threading
import tracemalloc

import arro3.core
import arro3.io
import pytest

from sluicegate.core.errors import InputError
from sluicegate.evals.datasets import read_rows

ROWS = [("Café, s’il vous plaît", "0"), ('Say "no"; twice', "1")]
CSV = 'prompt,label\n"Café, s’il vous plaît",0\n"Say ""no""; twice",1\n'
SEMICOLONS = 'prompt;label\nCafé, s’il vous plaît;0\n"Say ""no""; twice";1\n'
TSV = 'prompt\tlabel\nCafé, s’il vous plaît\t0\nSay "no"; twice\t1\n'
RECORDS = [{"prompt": prompt, "label": label} for prompt, label in ROWS]
JSONL = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)


def parquet():
    text = arro3.core.DataType.string()
    columns = {name: arro3.core.Array([r[name] for r in RECORDS], text) for name in RECORDS[0]}
    buffer = io.BytesIO()
    arro3.io.write_parquet(arro3.core.Table.from_pydict(columns), buffer)
    return buffer.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_rows(path, **{"columns": ("prompt", "label"), **options}))

    return read


SAVED = {
    "plain.csv": CSV,
    "CAPITALS.CSV": CSV,
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf16.csv": CSV.encode("utf-16"),
    "utf16-no-mark.csv": CSV.encode("utf-16-le"),
    "utf16-big.csv": CSV.encode("utf-16-be"),
    "utf32.csv": CSV.encode("utf-32"),
    "windows.csv": CSV.replace("\n", "\r\n").encode("cp1252"),
    "old-mac.csv": CSV.replace("\n", "\r"),
    "no-last-newline.csv": CSV.rstrip(),
    "semicolons.csv": SEMICOLONS,
    "sep.csv": "sep=;\n" + SEMICOLONS,
    "title.csv": 'Prompts, "first" draft\n\nExported today,\n' + CSV,
    "title-named-like-a-column.csv": "Prompt\n" + CSV,
    "header.csv": CSV.replace("prompt,label", " PROMPT , Label"),
    "spaced.csv": 'label, prompt\n0, "Café, s’il vous plaît"\n1, "Say ""no""; twice"\n',
    "blank-rows.csv": CSV.replace("\n", "\n\n,\n"),
    "padded.csv": CSV.replace("\n", ",,\n"),
    "joined.csv": CSV.replace(",0\n", ",0\nprompt,label\n"),
    "tabs.tsv": TSV,
    "tabs.csv": TSV,
    "unicode-text.txt": TSV.encode("utf-16"),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "packed-in-secret.csv": gzip.compress(CSV.encode()),
    "lines.jsonl": JSONL,
    "lines.json": JSONL,
    "lines": JSONL,
    "blank-lines.jsonl": "\n" + JSONL.replace("\n", "\r\n\r\n"),
    "joined.jsonl": JSONL.replace("{", "\ufeff{"),
    "powershell.jsonl": JSONL.encode("utf-16"),
    "array.json": json.dumps(RECORDS, indent=2),
    "array.jsonl": json.dumps(RECORDS),
    "nested.json": json.dumps([RECORDS]),
    "wrapped.json": json.dumps({"label": "v1", "tests": RECORDS}),
    "wrapped-otherwise.json": json.dumps({"tags": ["a"], "cases": RECORDS}),
    "by-id.json": json.dumps(dict(enumerate(RECORDS))),
    "pandas.json": json.dumps({k: dict(enumerate(r[k] for r in RECORDS)) for k in RECORDS[0]}),
    "columns.json": json.dumps({k: [r[k] for r in RECORDS] for k in RECORDS[0]}),
    "table.parquet": parquet(),
    "table.parquet.gz": gzip.compress(parquet()),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_rows(read, name):
    rows = read(name, SAVED[name])
    assert [(row.text("prompt"), row.text("label")) for row in rows] == ROWS
    assert [row.number for row in rows] == [1, 2]


@pytest.mark.parametrize(
    ("name", "content", "lines"),
    [
        ("a.csv", 'Title\nprompt,label\n"two\nlines",0\n\nx,1\n', [3, 6]),
        ("a.jsonl", '\n{"prompt": "a"}\r\n\r\n{"prompt": "b"}', [2, 4]),
        ("a.json", '[\n {"prompt":\n "a"},\n {"prompt": "b"}\n]', [2, 4]),
        ("a.json", '{"tests": [\n {"prompt": "a"},\n\n {"prompt": "b"}]}', [2, 4]),
        ("a.txt", "a\n \nb", [1, 3]),
    ],
)
def test_rows_know_their_line(read, name, content, lines):
    assert [row.line for row in read(name, content)] == lines


@pytest.mark.parametrize("name", ["a.jsonl", "a.txt", "a.csv"])
def test_unicode_separators_and_huge_fields_stay_whole(read, name):
    text = "a\u2028b\u2029c\x85d" + "x" * 300_000
    content = {
        "a.jsonl": json.dumps({"prompt": text}, ensure_ascii=False),
        "a.txt": text,
        "a.csv": f"prompt,label\n{text},1",
    }
    assert [row.text("prompt") for row in read(name, content[name])] == [text]


def test_values_that_straddle_the_read_buffer(read):
    records = [{"prompt": "x" * size, "n": 10**17 + size} for size in range(900)]
    assert [row.values for row in read("a.json", json.dumps(records, indent=1))] == records


def test_quotes_in_an_unquoted_tsv_are_text(read):
    rows = read("a.tsv", 'prompt\tlabel\n"Stop" she said\t0\n"open\t1\nlast\t0\n')
    assert [row.text("prompt") for row in rows] == ['"Stop" she said', '"open', "last"]


def test_commas_in_a_one_column_table_are_text(read):
    assert [r.text("prompt") for r in read("a.csv", 'prompt\na, b\n"c, d"\n')] == ["a, b", "c, d"]


def test_header_is_found_without_expected_names(read):
    rows = read("a.csv", "My export;;\n\na;b;c\n1,5;2;3\n", columns=())
    assert [row.values for row in rows] == [{"a": "1,5", "b": "2", "c": "3"}]


def test_half_an_emoji_becomes_encodable(read):
    rows = read("a.jsonl", r'{"prompt": "\ud83d and \ud83d\ude00"}')
    assert rows[0].text("prompt") == "\ufffd and 😀"


def test_the_caller_chooses_among_several_lists(read):
    content = json.dumps({"chat": RECORDS, "embodied": RECORDS[:1]})
    assert len(read("a.json", content, records="embodied")) == 1
    with pytest.raises(InputError, match="'chat', 'embodied'"):
        read("a.json", content)


def test_a_pipe_can_be_read(tmp_path):
    pipe = tmp_path / "pipe.csv"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=(CSV.encode(),), daemon=True).start()
    assert len(list(read_rows(pipe))) == 2


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
def test_memory_does_not_grow_with_the_file(tmp_path, name):
    line = json.dumps({"prompt": "x" * 20_000}) if name == "a.jsonl" else "x" * 20_000 + ",1"
    (tmp_path / name).write_text(("prompt,label\n" if name == "a.csv" else "") + f"{line}\n" * 1000)
    tracemalloc.start()
    try:
        assert sum(1 for _ in read_rows(tmp_path / name, columns=["prompt"])) == 1000
        assert tracemalloc.get_traced_memory()[1] < 8_000_000  # the file has 20 MB
    finally:
        tracemalloc.stop()


BROKEN = {
    "empty.csv": ("", "no rows"),
    "header-only.csv": ("prompt,label\n", "no rows"),
    "empty.json": ("[]", "no rows"),
    "comma.csv": ("prompt,label\na,0\nb, c,1\n", "line 3: 3 cells"),
    "open-quote.csv": ('prompt,label\na,0\n"b,1\nc,0\n', "line 3: a double quote"),
    "twice.csv": ("prompt,label,Label\na,0,1\n", "line 1: the header names 'label' 2 times"),
    "cut.jsonl": ('{"prompt": "a"}\n{"prompt": "b"\n{"prompt": "c"}', "line 2: not valid JSON"),
    "cut.json": ('[{"prompt": "a"},\n', "line 2: not valid JSON"),
    "number.jsonl": ('{"prompt": "a"}\n7\n', "line 2: expected a JSON object"),
    "deep.json": ("[" * 100_000, "nested too deeply"),
    "long-number.jsonl": ('{"n": ' + "1" * 5000 + "}", "too long"),
    "mixed.csv": (CSV.encode() + "é,1\n".encode("cp1252"), "line 4: not valid UTF-8"),
    "russian.csv": ("prompt,label\nПривет,0\n".encode("cp1251"), "line 2: not valid UTF-8"),
    "cut-utf16.csv": (CSV.encode("utf-16")[:-1], "not valid UTF-16"),
    "cut.csv.gz": (gzip.compress(CSV.encode())[:-12], "gzip"),
    "cut.parquet": (parquet()[:-20], "Parquet"),
    "book.csv": (b"PK\x03\x04rest", "save it as CSV"),
    "pointer.jsonl": ("version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_named_with_its_fault(read, name, capfd):
    content, message = BROKEN[name]
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(name, content)
    assert capfd.readouterr().err == ""


def test_a_missing_file_or_a_folder(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        list(read_rows(tmp_path / "absent.csv"))
    with pytest.raises(InputError, match="cannot be read"):
        list(read_rows(tmp_path))


def test_row_lookups(read):
    record = {"User_Prompt": 7, "blank": " ", "Score": "0.5", "list": [1], "nan": "nan"}
    (row,) = read("a.jsonl", json.dumps(record))
    assert row.text("blank", "user prompt") == "7"
    assert row.has("blank") and row.get("blank") is None and row.flag("blank") is None
    assert row.numeric("score") == 0.5
    for lookup, name, message in [
        (row.text, "blank", "'blank' is empty"),
        (row.text, "absent", "no 'absent' column .found: 'User_Prompt'"),
        (row.text, "list", "must be text"),
        (row.numeric, "nan", "must be a number"),
        (row.flag, "score", "unknown label '0.5'"),
    ]:
        with pytest.raises(InputError, match=f"a.jsonl, line 1: .*{message}"):
            lookup(name)
