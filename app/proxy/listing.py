"""`GET /v1/models`: one upstream's list as it is, or several joined."""

import asyncio

from sluicegate.app.proxy.call import Call
from sluicegate.app.proxy.errors import relay_error
from sluicegate.app.proxy.runtime import Enforced, Runtime
from sluicegate.app.proxy.upstreams import Answer, Target, Upstreams, choose
from sluicegate.core import ModelError
from sluicegate.wire.codec import Json, dumps
from sluicegate.wire.dialect import malformed, parse_payload

_PATIENCE = 10.0


async def list_models(call: Call, runtime: Runtime, policy: Enforced, upstreams: Upstreams) -> None:
    answers: list[Answer] = []

    async def ask(target: Target) -> Json | Answer | ModelError:
        if target.only_model:
            model = {"id": target.only_model, "object": "model", "created": 0, "owned_by": "local"}
            return {"object": "list", "data": [model]}
        try:
            async with asyncio.timeout(_PATIENCE):
                versions = {"anthropic-version"}
                answer = await upstreams.send(
                    target, "models", None, call, runtime.access, versions
                )
                answers.append(answer)
                if answer.status != 200:
                    return answer
                listing = parse_payload(await answer.read())
            if not isinstance(listing.get("data"), list):
                raise malformed("it lists no models")
        except TimeoutError:
            return ModelError("The upstream did not answer in time.", status=504)
        except ModelError as error:
            return error
        listing["data"] = [model for model in listing["data"] if _reaches(model, target, runtime)]
        return listing

    try:
        results = await asyncio.gather(*map(ask, runtime.targets))
        listings = [result for result in results if isinstance(result, dict)]
        if not listings and isinstance(results[0], Answer):
            call.reply_headers += results[0].headers
            return await relay_error(call, results[0], policy)
        if not listings and isinstance(results[0], ModelError):
            raise results[0]
        if missing := len(results) - len(listings):
            call.add_headers([("x-sluicegate-upstreams-missing", str(missing))])
        models = [model for listing in listings for model in listing["data"]]
        await call.answer(200, dumps({**listings[0], "data": models}))
    finally:
        for answer in answers:
            await answer.close()


def _reaches(model: object, target: Target, runtime: Runtime) -> bool:
    """Whether a request for this model would go to the upstream that listed it."""
    name = str(model.get("id")) if isinstance(model, dict) else ""
    return target.serves(name) and choose(runtime.targets, name) is target
