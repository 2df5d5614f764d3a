"""Which server runs a local model, and its command line."""

import logging
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from sluicegate.core import ConfigError

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
"""Small enough for any CPU. It shows that everything works; it is not an assistant."""

HOST = "127.0.0.1"

Engine = Literal["auto", "vllm", "transformers"]

# Each would open a way around the guard, or keep the proxy from reaching the server.
_RESERVED_FLAGS = ("--host", "--port", "--uds", "--api-key", "--enable-cors")

_log = logging.getLogger("sluicegate.local")


def has_gpu() -> bool:
    """Whether an NVIDIA or AMD GPU is visible. Asks the driver's tool, so torch is not needed."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    for command, sign in ((["nvidia-smi", "-L"], b"GPU "), (["rocm-smi", "--showid"], b"GPU[")):
        try:
            listing = subprocess.run(command, capture_output=True, timeout=30, check=True)
        except (OSError, subprocess.SubprocessError):
            continue
        if sign in listing.stdout:
            return True
    return False


def choose_engine(engine: Engine) -> Engine:
    """Resolve `auto`: vLLM on a GPU, unless only transformers is installed."""
    if engine != "auto":
        return engine
    if not has_gpu():
        return "transformers"
    if _vllm_program() is None and _has_transformers():
        _log.warning(
            "There is a GPU but no vLLM, so transformers serves. The vllm extra is faster."
        )
        return "transformers"
    return "vllm"


def server_command(
    engine: Engine,
    model: str,
    port: int,
    *,
    tensor_parallel_size: int | None = None,
    gpu_memory_utilization: float | None = None,
    args: Sequence[str] = (),
) -> list[str]:
    """The command that serves `model` on a loopback port.

    Raises:
        ConfigError: The engine is not installed, or cannot take these settings.
    """
    _check_model(model)
    for flag in _RESERVED_FLAGS:
        if flag_value(args, flag) is not None:
            raise ConfigError(f"local.args: {flag} is not allowed; the model server stays private")
    # Last, so that they also win over an abbreviation of themselves.
    address = ["--host", HOST, "--port", str(port)]
    gpu_flags = {
        "--tensor-parallel-size": tensor_parallel_size,
        "--gpu-memory-utilization": gpu_memory_utilization,
    }
    given = [(flag, str(value)) for flag, value in gpu_flags.items() if value is not None]
    if engine == "vllm":
        program = _vllm_program()
        if program is None:
            raise _missing("vllm")
        return [
            program,
            "serve",
            model,
            *(word for pair in given for word in pair),
            *args,
            *address,
        ]
    if given:
        setting = given[0][0].removeprefix("--").replace("-", "_")
        raise ConfigError(
            f"local.{setting} is a setting of vLLM, which needs a GPU and the vllm extra. "
            "Remove it to serve with transformers."
        )
    if not _has_transformers():
        raise _missing("local")
    # -P keeps modules in the user's working folder from shadowing the server's imports.
    program_words = [sys.executable, "-P", "-m", "transformers.cli.transformers"]
    return [*program_words, "serve", model, *args, *address]


def server_environment(api_key: str) -> dict[str, str]:
    """Our own environment, with the key, which a command line would show to every user."""
    defaults = {
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_HUB_DISABLE_UPDATE_CHECK": "1",
        "VLLM_NO_USAGE_STATS": "1",
        "TQDM_POSITION": "-1",  # Hugging Face's switch for download bars without a terminal
    }
    return {**defaults, **os.environ, "PYTHONUNBUFFERED": "1", "VLLM_API_KEY": api_key}


def flag_value(args: Sequence[str], flag: str) -> str | None:
    """The word after `flag`, however vLLM lets it be spelled. None if the flag is absent."""
    for word, following in zip(args, [*args[1:], ""], strict=False):
        name, equals, value = word.partition("=")
        if name.replace("_", "-") == flag:
            return value if equals else following
    return None


def _check_model(model: str) -> None:
    if not model.strip() or model.startswith("-"):
        raise ConfigError(f"{model!r} is not a model: give a Hugging Face name or a folder")
    if model.startswith(("/", ".")) and not Path(model).exists():
        raise ConfigError(f"the model folder {model} does not exist")


def _vllm_program() -> str | None:
    # A virtual environment need not be activated; vLLM may also live in one of its own.
    return shutil.which("vllm", path=Path(sys.executable).parent) or shutil.which("vllm")


def _has_transformers() -> bool:
    return all(find_spec(name) for name in ("torch", "transformers", "accelerate", "openai"))


def _missing(extra: str) -> ConfigError:
    return ConfigError(
        f"a local model needs the {extra} extra: run pip install '.[{extra}]' in Sluicegate's "
        "folder, or use `make run`. To guard a hosted model instead, give --upstream URL or set "
        "OPENAI_API_KEY."
    )
