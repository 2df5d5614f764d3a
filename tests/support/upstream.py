"""A scripted upstream on a real socket."""

import json
import select
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9}
ENVELOPE = {"id": "chatcmpl-mock", "created": 1, "model": "mock"}


@dataclass
class Script:
    """A reply, rendered in the dialect and stream mode that the request asks for.

    `calls` are pairs of a tool's name and its argument fragments.
    """

    deltas: list = field(default_factory=list)
    reasoning: list = field(default_factory=list)
    calls: list = field(default_factory=list)
    finish: str | None = None
    delay: float = 0


@dataclass
class Raw:
    """An exact reply. `body` is JSON, bytes or text."""

    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)
    delay: float = 0


@dataclass
class Stream:
    """Exact stream items: a dict is one event, bytes go as they are, a number is a pause in
    seconds, a `threading.Event` is waited for, and `CUT` drops the connection."""

    items: list
    headers: dict = field(default_factory=dict)


CUT = object()
DONE = b"data: [DONE]\n\n"


@dataclass
class Received:
    path: str
    headers: dict
    body: object
    left: threading.Event = field(default_factory=threading.Event)
    """Set when the other side closed the connection before the reply was over."""


def chunk(delta=None, finish=None, index=0, **fields):
    choice = {"index": index, "delta": delta or {}, "finish_reason": finish, **fields}
    return {**ENVELOPE, "object": "chat.completion.chunk", "choices": [choice]}


def completion(message, finish="stop", **fields):
    message = {"role": "assistant", **message}
    choice = {"index": 0, "message": message, "finish_reason": finish, **fields}
    return {**ENVELOPE, "object": "chat.completion", "choices": [choice], "usage": USAGE}


def _call(number, name, arguments):
    function = {"name": name, "arguments": arguments}
    return {"id": f"call_{number}", "type": "function", "function": function}


def render_chat(script, body):
    finish = script.finish or ("tool_calls" if script.calls else "stop")
    indexes = range(body.get("n") or 1)
    if not body.get("stream"):
        message = {"content": "".join(script.deltas) if script.deltas else None}
        if script.reasoning:
            message["reasoning"] = "".join(script.reasoning)
        if script.calls:
            message["tool_calls"] = [
                _call(number, name, "".join(fragments))
                for number, (name, fragments) in enumerate(script.calls)
            ]
        whole = completion(message, finish)
        whole["choices"] = [{**whole["choices"][0], "index": index} for index in indexes]
        return Raw(body=whole, delay=script.delay)
    deltas = [{"role": "assistant", "content": ""}]
    deltas += [{"reasoning": text} for text in script.reasoning]
    deltas += [{"content": text} for text in script.deltas]
    for number, (name, fragments) in enumerate(script.calls):
        deltas.append({"tool_calls": [{"index": number, **_call(number, name, "")}]})
        deltas += [
            {"tool_calls": [{"index": number, "function": {"arguments": fragment}}]}
            for fragment in fragments
        ]
    items = []
    for delta in deltas:
        items += [*(chunk(delta, index=index) for index in indexes), script.delay]
    items += [chunk(finish=finish, index=index) for index in indexes]
    if (body.get("stream_options") or {}).get("include_usage"):
        items.append({**chunk(), "choices": [], "usage": USAGE})
    return Stream([*items, DONE])


def render_embeddings(script, body):
    inputs = body["input"] if isinstance(body["input"], list) else [body["input"]]
    data = [{"object": "embedding", "index": i, "embedding": [0.5, 1]} for i in range(len(inputs))]
    return Raw(body={"object": "list", "model": "mock", "data": data, "usage": USAGE})


def render_typed(dialect):
    def render(script, body):
        from sluicegate.app.verify.replies import RENDERERS, Draft

        whole, events = RENDERERS[dialect](
            Draft(script.deltas, script.reasoning, script.calls), body
        )
        if not body.get("stream"):
            return Raw(body=whole, delay=script.delay)
        return Stream([item for event in events for item in (event, script.delay)])

    return render


RENDERERS = {
    "completions": render_chat,
    "embeddings": render_embeddings,
    "responses": render_typed("responses"),
    "messages": render_typed("messages"),
}
"""By the last segment of the request's path."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        self._note(None)
        models = [{"id": name, "object": "model", "created": 1, "owned_by": "tests"}
                  for name in self.server.mock.models]  # fmt: skip
        self._whole(Raw(body={"object": "list", "data": models}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        received = self._note(body)
        answer = self.server.mock.answer(body)
        if isinstance(answer, str):
            answer = Script([answer])
        if isinstance(answer, Script):
            answer = RENDERERS[self.path.split("?")[0].rsplit("/")[-1]](answer, body)
        try:
            self._stream(answer) if isinstance(answer, Stream) else self._whole(answer)
        except ConnectionError:
            received.left.set()
            self.close_connection = True

    def _note(self, body):
        headers = {name.lower(): value for name, value in self.headers.items()}
        received = Received(self.path, headers, body)
        self.server.mock.requests.append(received)
        return received

    def _pause(self, seconds):
        if seconds and select.select([self.connection], [], [], seconds)[0]:
            raise ConnectionError

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _whole(self, raw):
        self._pause(raw.delay)
        data = raw.body if isinstance(raw.body, bytes | str) else json.dumps(raw.body)
        data = data.encode() if isinstance(data, str) else data
        headers = {"content-type": "application/json", "content-length": len(data)}
        self._start(raw.status, headers | {k.lower(): v for k, v in raw.headers.items()})
        self.wfile.write(data)

    def _stream(self, stream):
        headers = {"content-type": "text/event-stream", "transfer-encoding": "chunked"}
        self._start(200, headers | stream.headers)
        for item in stream.items:
            if item is CUT:
                self.close_connection = True
                return
            if isinstance(item, threading.Event):
                while not item.is_set():
                    self._pause(0.01)
            elif isinstance(item, int | float):
                self._pause(item)
            else:
                if isinstance(item, dict):
                    name = f"event: {item['type']}\n" if "type" in item else ""
                    item = f"{name}data: {json.dumps(item)}\n\n".encode()
                self.wfile.write(b"%x\r\n%b\r\n" % (len(item), item))
        self.wfile.write(b"0\r\n\r\n")


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, request, client_address):
        import sys

        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class MockUpstream:
    """Answers each POST with `answer(body)`: text, a `Script`, a `Stream` or a `Raw`."""

    def __init__(self):
        self.requests = []
        self.models = ["mock"]
        self.answer = lambda body: "Hello there."
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.mock = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def say(self, *deltas, **more):
        self.reply(Script(list(deltas), **more))

    def reply(self, answer):
        self.answer = lambda body: answer

    @property
    def last(self):
        """The body of the latest request."""
        return self.requests[-1].body

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
