import csv
import os

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from sluicegate.core.errors import InputError
from sluicegate.evals.datasets import (
    atomic_write,
    check_output,
    read_rows,
    write_csv,
    write_jsonl,
    write_text,
)

TEXTS = st.lists(st.text("=+-@'\",;\t\r\n aé\u2028", max_size=8), min_size=1, max_size=4)


@settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(texts=TEXTS)
@example(texts=["=1+1", "'=1+1", " @SUM(A1)", "\tx", "'tis", "-"])
def test_csv_is_safe_for_spreadsheets_and_reads_back_unchanged(tmp_path, texts):
    path = tmp_path / "a.csv"
    assert write_csv(path, ["prompt", "n"], ({"prompt": t, "n": -1} for t in texts)) == len(texts)
    with path.open(newline="", encoding="utf-8") as stream:
        for cell, number in list(csv.reader(stream))[1:]:
            assert not cell.lstrip(" ").startswith(("=", "+", "-", "@"))
            assert not cell.startswith(("\t", "\r"))
            assert number == "-1"
    assert [row.values["prompt"] for row in read_rows(path, columns=["prompt", "n"])] == texts


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def rows():
        yield {"a": 1}
        raise RuntimeError

    path = tmp_path / "a.jsonl"
    path.write_text("old")
    with pytest.raises(RuntimeError):
        write_jsonl(path, rows())
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_writing_keeps_links_and_permissions(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    write_text(link, "new")
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_pipe_is_written_directly_and_may_close_early(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_text(pipe, "text")
    assert os.read(reader, 10) == b"text"
    with pytest.raises(BrokenPipeError), atomic_write(pipe) as stream:
        os.close(reader)
        stream.write("more")


def test_outputs_are_checked_before_the_work(tmp_path):
    source = tmp_path / "in.csv"
    source.touch()
    check_output(tmp_path / "new" / "folder" / "out.csv", inputs=[source])
    for path, message in [
        (source, "input file"),
        (tmp_path, "a folder"),
        (source / "x", "written"),
    ]:
        with pytest.raises(InputError, match=message):
            check_output(path, inputs=[source])
    with pytest.raises(InputError, match="cannot be written"):
        write_text(source / "x", "text")
