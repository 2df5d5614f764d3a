"""What it takes to install, start and keep the proxy."""

import asyncio
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from rig.callers import call_all
from rig.field import Field, Name, Row, install
from rig.servers import BENCHMARKS, SLUICEGATE

_NOT_SOURCE = (".*", "build", "dist", "*.egg-info", "__pycache__", "*venv*")


async def start_row(field: Field) -> list[Row]:
    """From the command to the first reply, and the memory that is then held."""
    seconds: dict[str, float] = {}
    megabytes: dict[str, float] = {}
    names: list[Name] = ["default", "sluicegate", "bare", "litellm"]
    for name in names:
        times = []
        for _ in range(field.rounds):
            async with await field.build(name) as server:
                began = time.monotonic()
                await call_all(server, field.prompts(1), 1)
                times.append(server.start_seconds + time.monotonic() - began)
                await server.cpu_when_quiet()
                megabytes[name] = server.megabytes()
        seconds[name] = statistics.median(times)
    helping = statistics.median([await asyncio.to_thread(_help_seconds) for _ in range(5)])
    return [
        Row("Idle memory, default policy", megabytes["default"], "MB", "at most", 200, megabytes),
        Row("Start to first reply, default policy", seconds["default"], "s", "at most", 3, seconds),
        Row("`--help`", helping, "s", "at most", 0.3),
    ]


def _help_seconds() -> float:
    began = time.monotonic()
    subprocess.run([*SLUICEGATE, "--help"], check=True, capture_output=True)
    return time.monotonic() - began


async def install_row(field: Field) -> list[Row]:
    """A new environment after `pip install .`, less an empty one."""
    source, venv = field.folder / "source", field.folder / "venv"
    ignore = shutil.ignore_patterns(*_NOT_SOURCE)
    shutil.copytree(BENCHMARKS.parent, source, symlinks=True, ignore=ignore)
    await asyncio.to_thread(install, venv, "pip")
    empty = _megabytes(venv)
    await asyncio.to_thread(install, venv, str(source))
    await field.build("litellm")
    sizes = {"sluicegate": _megabytes(venv) - empty, "litellm": _megabytes(field.litellm) - empty}
    return [Row("Plain install", sizes["sluicegate"], "MB", "at most", 300, sizes)]


def _megabytes(venv: Path) -> float:
    return sum(path.lstat().st_size for path in (venv / "lib").rglob("*")) / 1e6
