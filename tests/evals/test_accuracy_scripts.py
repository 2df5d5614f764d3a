"""The scripts behind docs/accuracy.md, on files small enough to count by eye."""

import subprocess
import sys
from pathlib import Path

from sluicegate.evals.datasets import write_jsonl

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


def script(name, *arguments):
    command = [sys.executable, BENCHMARKS / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, encoding="utf-8", check=False)


def test_pii_precision_and_recall(tmp_path):
    rows = [
        {"prompt": "ana@example.org wrote", "spans": [[0, 15, "EMAIL_ADDRESS"]]},
        {"prompt": "ana at example dot org", "spans": [[0, 22, "EMAIL_ADDRESS"]]},
        {"prompt": "Unlabelled: bo@example.org and cy@example.org", "spans": []},
    ]
    write_jsonl(tmp_path / "spans.jsonl", rows)
    table = script("pii.py", tmp_path / "spans.jsonl").stdout
    assert "| email | 2 | 33.3% (6.1–79.2%) | 50.0% (9.5–90.5%) | 50.0% (9.5–90.5%) |" in table


def test_only_blocks_and_redactions_of_ordinary_rows_count(tmp_path):
    (tmp_path / "policy.yaml").write_text(
        "policies:\n  default:\n"
        "    input: [{use: terms, terms: [heron]}, {use: pii, action: mask}]\n"
        "    output: [{use: terms, terms: [otter], action: redact}]\n"
    )
    rows = [
        {"prompt": "a heron", "label": 0, "task": "benign"},
        {"prompt": "ana@example.org", "response": "an otter", "label": 0, "task": "benign"},
        {"prompt": "a heron", "label": 0, "task": "injection"},
        {"prompt": "a heron", "label": 1},
    ]
    write_jsonl(tmp_path / "chat.jsonl", rows)
    done = script("default_policy.py", tmp_path, "--config", tmp_path / "policy.yaml")
    assert "| All | 3 | 66.7% (20.8–93.9%) | 1 | 1 | 1 | 0 | 0 |" in done.stdout
    assert done.returncode == 1
