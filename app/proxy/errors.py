"""What a caller is told when the guard or the upstream does not let an exchange through."""

import contextlib

from sluicegate.app.proxy.call import Call, Refusal
from sluicegate.app.proxy.runtime import Enforced
from sluicegate.app.proxy.upstreams import Answer
from sluicegate.core import Decision, DefenseError, InputError, LimitError, ModelError
from sluicegate.core.events import Frame
from sluicegate.defenses import Checked
from sluicegate.defenses.guard.guard import reply_filter
from sluicegate.defenses.guard.tally import refusing
from sluicegate.wire.codec import Json, dumps, loads

_MAX_ERROR = 256 << 10


def refusal_for(error: InputError | DefenseError | ModelError) -> Refusal:
    if isinstance(error, LimitError):
        return Refusal(413, "too_large", str(error))
    if isinstance(error, InputError):
        return Refusal(400, "invalid_request", str(error))
    if isinstance(error, DefenseError):
        return Refusal(503, "guard_unavailable", str(error))
    if error.status == 504:
        return Refusal(504, "upstream_timeout", str(error))
    return Refusal(502, "upstream_error", str(error))


def refuse_unless_allowed(decision: Decision, id: str) -> None:
    if decision.unavailable:
        failed = ", ".join(dict.fromkeys(failure.defense for failure in decision.errors))
        raise DefenseError(f"A defense failed ({failed}), so the request cannot be checked.")
    if decision.action == "block":
        categories = refusing(decision)
        text = f"The request was blocked by a content policy ({', '.join(categories)}). Id: {id}."
        raise Refusal(400, "content_filter", text, category=categories[0], id=id)


async def relay_error(
    call: Call, answer: Answer, policy: Enforced, checked: Checked | None = None
) -> None:
    """Pass on an upstream's error status, with a body that has been through the defenses."""
    if answer.status < 400:
        raise ModelError(f"The upstream answered {answer.status}, and redirects are not followed.")
    body: object = None
    with contextlib.suppress(ModelError, ValueError):
        data = await answer.read()
        body = data.decode(errors="replace").strip()
        body = loads(data)
    await call.answer(
        answer.status, dumps(await safe_error(call, answer.status, body, policy, checked))
    )


async def safe_error(
    call: Call, status: int, body: object, policy: Enforced, checked: Checked | None
) -> Json:
    """Error bodies can quote prompts, output and keys, so they are scanned like a reply."""
    plain = call.error_shape(
        status, "upstream_error", f"The upstream answered with error {status}."
    )
    if isinstance(body, list) and len(body) == 1:  # Gemini
        body = body[0]
    if isinstance(body, dict) and not isinstance(body.get("error"), dict):
        body = body.get("error") or body.get("detail") or body.get("message") or body
        body = body if isinstance(body, str) else dumps(body).decode()
    if isinstance(body, str) and body and not body.startswith("<"):
        body = call.error_shape(status, "upstream_error", body)
    if not isinstance(body, dict) or len(document := dumps(body).decode()) > _MAX_ERROR:
        return plain
    try:
        (event,) = await reply_filter(policy.error_guard, checked).feed([Frame(None, document)])
        if not isinstance(event, Frame):
            return plain
        scrubbed: Json = loads(await policy.scrubber.document(event.extras))
    except DefenseError:
        return plain
    return scrubbed if isinstance(scrubbed.get("error"), dict) else plain
