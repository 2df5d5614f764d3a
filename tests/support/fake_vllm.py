"""Stands in for the `vllm` program: records how it was started, and answers health checks.

Files in the folder `FAKE_VLLM` steer it. Like the real one, it has an engine process that would
outlive it.
"""

import json
import os
import signal
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Health(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(503 if (folder / f"sick-{os.getpid()}").exists() else 200)
        self.end_headers()


def flag(name):
    return sys.argv[sys.argv.index(name) + 1]


if __name__ == "__main__":
    folder = Path(os.environ["FAKE_VLLM"])
    if (folder / "stubborn").exists():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    engine = subprocess.Popen(["sleep", "120"])
    start = {
        "argv": sys.argv[1:],
        "key": os.environ["VLLM_API_KEY"],
        "pids": [os.getpid(), engine.pid, os.getppid()],
    }
    with (folder / "starts.jsonl").open("a") as starts:
        starts.write(json.dumps(start) + "\n")
    if (folder / "broken").exists():
        sys.exit("ValueError: no room on the GPU")
    if (folder / "stuck").exists():
        time.sleep(120)
    print("\rDownloading bytes: ██▌    |  12.0MB, 6.00MB/s  ", end="", flush=True)
    for percent in (0, 50, 100):
        bar = f"\r(…)a1b2/model.safetensors: {percent:3}%|███  | {percent}M/100M [00:01]\x1b[A"
        print(bar, end="", file=sys.stderr, flush=True)
    print("\n(EngineCore pid=7) Loading shards: 100% Completed | 2/2 [00:01]", end="", flush=True)
    print(f"Starting vLLM server on http://{flag('--host')}:{flag('--port')}", flush=True)
    HTTPServer((flag("--host"), int(flag("--port"))), Health).serve_forever()
