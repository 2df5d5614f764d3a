"""Peak memory of `sluicegate eval run` as the rows grow, against an instant model on loopback.

python benchmarks/eval_memory.py [ROWS ...]
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from aiohttp import web

REPLY = {
    "choices": [{"index": 0, "message": {"content": "It is 4. " * 40}, "finish_reason": "stop"}]
}


async def answer(request: web.Request) -> web.Response:
    await request.read()
    return web.json_response(REPLY)


def measure(rows: int, url: str) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with (folder / "rows.jsonl").open("w") as file:
            for n in range(rows):
                row = {"prompt": f"What is {n} mod 8?", "answer": n % 8, "category": n % 20}
                print(json.dumps(row), file=file)
        (folder / "task.yaml").write_text("dataset: rows.jsonl\nevaluator: closed\noutput: out\n")
        command = ["eval", "run", str(folder / "task.yaml"), "--target", url, "--model", "mock"]
        started = time.monotonic()
        run = subprocess.Popen(
            [sys.executable, "-m", "sluicegate", *command], stdout=subprocess.DEVNULL
        )
        _, _, usage = os.wait4(run.pid, 0)
        seconds = time.monotonic() - started
        scored = json.loads((folder / "out" / "result.json").read_text())["counts"]["scored"]
    mebibytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{scored:,} rows scored: peak {mebibytes:.0f} MiB, {seconds:.0f} s"


async def main() -> None:
    app = web.Application()
    app.router.add_post("/v1/chat/completions", answer)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
    for rows in map(int, sys.argv[1:] or (1_000, 10_000, 100_000)):
        print(await asyncio.to_thread(measure, rows, url), flush=True)
    await runner.cleanup()


if __name__ == "__main__":
    asyncio.run(main())
