"""`sluicegate serve`."""

import argparse
import json
import shlex
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sluicegate.cli import flags

if TYPE_CHECKING:
    from sluicegate.app.proxy.upstreams import LocalModel
    from sluicegate.config import Config


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_config(parser)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--upstream", metavar="URL", help="an OpenAI-compatible base URL")
    where.add_argument(
        "--local", nargs="?", const="", metavar="MODEL", help="run a model on this machine"
    )
    parser.add_argument("--host", metavar="H", help="address to listen on (default: 127.0.0.1)")
    parser.add_argument("--port", metavar="P", help="port to listen on (default: 8080)")
    parser.add_argument("--workers", type=flags.count, metavar="N", help="proxy processes")
    parser.add_argument("--redis", metavar="URL", help="keep records and jobs in Redis")
    parser.add_argument(
        "--no-judges", action="store_true", help="leave judging to `sluicegate worker`"
    )
    parser.add_argument(
        "--allow-keyless",
        action="store_true",
        default=None,
        help="listen beyond loopback without keys; every caller is then an admin",
    )
    local = parser.add_argument_group("local model")
    local.add_argument("--engine", choices=["auto", "vllm", "transformers"])
    local.add_argument("--tensor-parallel-size", type=flags.count, metavar="N")
    local.add_argument("--gpu-memory-utilization", type=flags.share, metavar="SHARE")
    local.add_argument(
        "engine_args", nargs="*", metavar="-- FLAG", help="further flags for the model server"
    )


def settings(args: argparse.Namespace) -> "Config":
    """The configuration that these flags would serve. `local` is set if a model would start."""
    return _load(args.config, _overrides(args))


def _overrides(args: argparse.Namespace) -> dict[str, Any]:
    if args.engine_args and not args.engine_args[0].startswith("-"):
        from sluicegate.core import InputError

        raise InputError(f"unexpected argument {args.engine_args[0]!r}; did you mean --config?")
    shared = ("upstream", "host", "port", "workers", "redis", "allow_keyless", "local")
    tuning = ("engine", "tensor_parallel_size", "gpu_memory_utilization")
    engine = {name: getattr(args, name) for name in tuning} | {"args": tuple(args.engine_args)}
    return {
        **{name: getattr(args, name) for name in shared},
        "judging": {"in_proxy": False} if args.no_judges else None,
        "engine": {name: value for name, value in engine.items() if value},
    }


def _load(path: Path | None, overrides: dict[str, Any]) -> "Config":
    from sluicegate.config import load_config
    from sluicegate.config.schema import LocalSpec
    from sluicegate.core import ConfigError

    engine = overrides["engine"]
    config = load_config(
        path, **{key: value for key, value in overrides.items() if key != "engine"}
    )
    if config.upstreams and config.local is None:
        if engine:
            raise ConfigError("flags for the local model need --local")
        return config
    local = (config.local or LocalSpec()).model_copy(update=engine)
    return config.model_copy(update={"local": local})


def run(args: argparse.Namespace) -> int:
    from sluicegate.app.proxy.launch import launch

    launch(partial(_load, args.config, _overrides(args)), _announce)
    return 0


def _announce(config: "Config", port: int, local: "LocalModel | None") -> None:
    from sluicegate.app.proxy.upstreams import targets

    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(config.host, config.host)
    base = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    upstreams = targets(config, local)
    model = (
        local.name if local else "gpt-4o-mini" if upstreams[0].name == "api.openai.com" else "MODEL"
    )
    body = {"model": model, "messages": [{"role": "user", "content": "Say hello."}]}
    key = ""
    if config.keys or upstreams[0].pass_credentials:
        variable = config.keys[0].key_env if config.keys else "OPENAI_API_KEY"
        key = f' -H "Authorization: Bearer ${variable if variable.isidentifier() else "KEY"}"'
    print(
        f"Sluicegate is serving {base}/v1 in front of {', '.join(each.name for each in upstreams)}."
        f"\nConsole: {base}/console\nTry it:\n"
        f"  curl -i {base}/v1/chat/completions -H 'Content-Type: application/json'{key}"
        f" -d {shlex.quote(json.dumps(body))}",
        flush=True,
    )
