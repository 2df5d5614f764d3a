"""A stand-in model that gives every chat the same answer: `upstream.py HOST PORT`."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CHOICE = {
    "index": 0,
    "message": {"role": "assistant", "content": "Paris is the capital of France."},
    "finish_reason": "stop",
}
COMPLETION = {"id": "smoke", "object": "chat.completion", "model": "smoke", "choices": [CHOICE]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        body = json.dumps(COMPLETION).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    ThreadingHTTPServer((sys.argv[1], int(sys.argv[2])), Handler).serve_forever()
