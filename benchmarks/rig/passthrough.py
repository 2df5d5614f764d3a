"""The floor: a proxy on Sluicegate's libraries that parses and rewrites JSON, and guards nothing.

python -m rig.passthrough UPSTREAM PORT
"""

import sys
from collections.abc import AsyncIterator

import httpx
import orjson
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse
from httpx_aiohttp import AiohttpTransport


def passthrough(upstream: str) -> FastAPI:
    app = FastAPI()
    transport = AiohttpTransport(limits=httpx.Limits(max_connections=None))
    client = httpx.AsyncClient(transport=transport, timeout=600, trust_env=False)

    @app.post("/v1/chat/completions")
    async def chat(request: Request) -> Response:
        body = orjson.loads(await request.body())
        outgoing = client.build_request(
            "POST",
            f"{upstream}/chat/completions",
            content=orjson.dumps(body),
            headers={"content-type": "application/json"},
        )
        answer = await client.send(outgoing, stream=bool(body.get("stream")))
        if body.get("stream"):
            return StreamingResponse(_events(answer), media_type="text/event-stream")
        reply = orjson.dumps(orjson.loads(answer.content))
        return Response(reply, answer.status_code, media_type="application/json")

    @app.get("/healthz")
    async def alive() -> Response:
        return Response()

    return app


async def _events(answer: httpx.Response) -> AsyncIterator[bytes]:
    try:
        async for line in answer.aiter_lines():
            if line == "data: [DONE]":
                yield b"data: [DONE]\n\n"
            elif line:
                yield b"data: %b\n\n" % orjson.dumps(orjson.loads(line.removeprefix("data: ")))
    finally:
        await answer.aclose()


if __name__ == "__main__":
    uvicorn.run(passthrough(sys.argv[1]), port=int(sys.argv[2]), log_level="warning")
