"""What `make run` installs and starts. pip and the server are replaced by recorders."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.programs import needs

ROOT = Path(__file__).parents[2]
UPSTREAM = "http://127.0.0.1:9/v1"

pytestmark = needs("make")


class Checkout:
    def __init__(self, folder):
        self.folder = folder
        for name in ("Makefile", "pyproject.toml"):
            shutil.copy(ROOT / name, folder)
        shutil.copytree(ROOT / "scripts", folder / "scripts")
        self.bin = folder / ".venv" / "bin"
        self.bin.mkdir(parents=True)
        (folder / ".venv" / ".created").touch()
        self.program(
            "python",
            f'[ "$2" = pip ] || exec "{sys.executable}" "$@"\n'
            'for last; do :; done; echo "pip $last" >> calls; [ "$last" != "$UNAVAILABLE" ]',
        )
        self.program("uv", 'shift 4; echo "uv $*" >> calls')
        self.program("sluicegate", 'echo "$*" >> calls')
        self.program("nvidia-smi", '[ -n "$GPU" ] && echo "GPU 0: Test"')
        self.program("uname", "echo Linux")

    def program(self, name, script):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def run(self, *words, **environment):
        """Everything that one `make run` called."""
        environment["PATH"] = f"{self.bin}{os.pathsep}{os.environ['PATH']}"
        (self.folder / "calls").write_text("")
        subprocess.run(["make", "run", *words], cwd=self.folder, env=environment, check=True)
        return (self.folder / "calls").read_text().splitlines()


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


@pytest.mark.parametrize(
    ("words", "environment", "files", "serve"),
    [
        ([f"UPSTREAM={UPSTREAM}?a&b"], {}, {}, f"serve --upstream {UPSTREAM}?a&b"),
        ([f"ARGS=--upstream {UPSTREAM} --port 9"], {}, {}, f"serve --upstream {UPSTREAM} --port 9"),
        ([], {"OPENAI_API_KEY": "test"}, {}, "serve"),
        ([], {"SLUICEGATE_UPSTREAM": UPSTREAM}, {}, "serve"),
        ([], {}, {".env": "OPENAI_API_KEY=test\n"}, "serve"),
        (["ARGS=--config a"], {}, {"a": f"upstream:\n  url: {UPSTREAM}\n"}, "serve --config a"),
        (["ARGS=--config missing"], {}, {}, "serve --config missing"),
        (["ARGS=--help"], {}, {}, "serve --help"),
    ],
)
def test_no_torch_is_installed_unless_a_model_will_run(checkout, words, environment, files, serve):
    for name, text in files.items():
        (checkout.folder / name).write_text(text)
    assert checkout.run(*words, **environment) == ["pip .", serve]


def test_with_no_upstream_the_cpu_model_server_is_installed_once(checkout):
    assert checkout.run() == ["pip .", "pip torch==2.13.0+cpu", "pip .[local]", "serve"]
    assert checkout.run() == ["serve"]


def test_uv_finds_the_cpu_build_when_pip_cannot(checkout):
    calls = checkout.run("ARGS=--local", OPENAI_API_KEY="test", UNAVAILABLE="torch==2.13.0+cpu")
    assert calls[2:] == ["pip uv", "uv --torch-backend cpu torch", "pip .[local]", "serve --local"]


def test_a_gpu_gets_vllm(checkout):
    assert checkout.run(GPU="1") == ["pip .", "pip .[vllm]", "serve"]


def test_a_failed_install_stops_and_is_done_again(checkout):
    with pytest.raises(subprocess.CalledProcessError):
        checkout.run(UNAVAILABLE=".[local]")
    assert checkout.run() == ["pip .[local]", "serve"]


@pytest.mark.parametrize(("reason", "status"), [("needs a CUDA GPU", 0), ("needs redis-server", 1)])
def test_ci_allows_only_a_gpu_as_a_reason_to_skip(tmp_path, reason, status):
    report = tmp_path / "tests.xml"
    report.write_text(f'<testsuite><testcase><skipped message="{reason}"/></testcase></testsuite>')
    check = subprocess.run([sys.executable, ROOT / "scripts/forbid_skips.py", report], check=False)
    assert check.returncode == status
