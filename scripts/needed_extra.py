"""Prints the extra that `sluicegate serve ARGS` needs: `local`, `vllm` or nothing. For `make run`.

It reads flags, variables, `.env` and the configuration with the server's own code, so that the two
cannot disagree. Bad settings print nothing: `serve` runs next and explains them.
"""

import argparse
import contextlib
import io
import sys

from sluicegate.cli import serve
from sluicegate.core import SluicegateError
from sluicegate.models.local.engines import has_gpu


def needed_extra(argv: list[str]) -> str:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    serve.configure(parser)
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            local = serve.settings(parser.parse_args(argv)).local
    except (SystemExit, SluicegateError, OSError):
        return ""
    if local is None:
        return ""
    return "vllm" if local.engine == "vllm" or (local.engine == "auto" and has_gpu()) else "local"


if __name__ == "__main__":
    print(needed_extra(sys.argv[1:]))
