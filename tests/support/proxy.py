"""The real server, on a real socket, in a thread of the test process."""

import asyncio
import threading
from functools import cached_property, partial

import httpx
import uvloop

from sluicegate.app.proxy.server import Server, bind
from sluicegate.config import load_config
from support.programs import wait_for


class Proxy:
    def __init__(self, path):
        self.path = path
        load = partial(load_config, path, port=0)
        config = load()
        self.data_dir = config.data_dir
        self.server = Server(config, load)
        self._listener = bind("127.0.0.1", 0)
        self.port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._ready = threading.Event()

    async def _serve(self):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        await self.server.serve(self._listener, self._stop, self._ready.set)

    def __enter__(self):
        self._thread = threading.Thread(target=lambda: uvloop.run(self._serve()), daemon=True)
        self._thread.start()
        assert self._ready.wait(60)
        return self

    def __exit__(self, *_):
        for name in ("client", "http", "anthropic"):
            if name in vars(self):
                getattr(self, name).close()
        self.stop()
        self._thread.join(60)

    def stop(self):
        """Begin to shut down, as SIGTERM would."""
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stop.set)

    @cached_property
    def client(self):
        import openai

        return openai.OpenAI(base_url=f"{self.url}/v1", api_key="caller-key", max_retries=0)

    @cached_property
    def anthropic(self):
        import anthropic

        return anthropic.Anthropic(base_url=self.url, api_key="caller-key", max_retries=0)

    @cached_property
    def http(self):
        return httpx.Client(base_url=self.url, timeout=60, verify=False)

    def chat(self, text="Hello", headers=None, **fields):
        """A raw chat request."""
        body = {"model": "mock", "messages": [{"role": "user", "content": text}], **fields}
        return self.http.post("/v1/chat/completions", json=body, headers=headers)

    def verdicts(self, response, **options):
        """Wait for the verdicts on an exchange."""
        path = f"/v1/verdicts/{response.headers['x-sluicegate-id']}"

        def done():
            body = self.http.get(path, **options).json()
            return body if body.get("status") == "done" else None

        return wait_for(done, what="verdicts")["verdicts"]

    def metric(self, name, **labels):
        """The sum of a metric's samples that have these labels."""
        from prometheus_client.parser import text_string_to_metric_families

        families = list(text_string_to_metric_families(self.http.get("/metrics").text))
        assert any(f"sluicegate_{name}".startswith(family.name) for family in families), name
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == f"sluicegate_{name}" and labels.items() <= sample.labels.items()
        )
