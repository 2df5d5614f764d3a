"""What every guarded route does with a request, whatever its API."""

import logging
from collections.abc import AsyncIterator, Callable, Set
from contextlib import asynccontextmanager
from dataclasses import replace
from time import monotonic
from typing import TypeVar

from sluicegate.app.proxy.access import Caller
from sluicegate.app.proxy.call import Call, CallerLeft, Refusal
from sluicegate.app.proxy.errors import refusal_for
from sluicegate.app.proxy.load import LARGE_BODY
from sluicegate.app.proxy.runtime import Runtime
from sluicegate.app.proxy.services import Services
from sluicegate.app.proxy.upstreams import Answer, choose
from sluicegate.core import (
    Conversation,
    Decision,
    DefenseError,
    Exchange,
    InputError,
    LimitError,
    ModelError,
    Reply,
)
from sluicegate.core.offload import offload
from sluicegate.defenses import Checked, Guard
from sluicegate.defenses.guard.outbound import ReplyFilter
from sluicegate.wire.codec import Json, dumps
from sluicegate.wire.fields import Fields

log = logging.getLogger("sluicegate.exchange")

Result = TypeVar("Result")

_MAX_MODEL_NAME = 512
_MAX_LISTED = 500
_MAX_RECORDED = 1000


class Trip:
    """One request's way through the proxy, and the account that is given of it at the end.

    Attributes:
        outcome: `done`, `blocked`, `error`, or until one of those is set, `interrupted`.
        reply: The output steps at work, once there is a reply.
    """

    def __init__(
        self, services: Services, runtime: Runtime, call: Call, caller: Caller, route: str
    ) -> None:
        self.services = services
        self.runtime = runtime
        self.call = call
        self.policy = runtime.policies[caller.policy]
        self.allowed = frozenset(self.policy.spec.allow_fields)
        self.outcome = "interrupted"
        self.checked: Checked | None = None
        self.reply: ReplyFilter | None = None
        self.first_text: float | None = None
        self.output_seconds = 0.0
        self._caller = caller
        self._route = route
        self._model = ""
        self._conversation: Conversation | None = None
        self._decision: Decision | None = None
        self._answer: Answer | None = None
        self._fault = ""

    async def heavy(self, work: Callable[[], Result]) -> Result:
        """Do work that grows with the body, off the event loop if the body is large."""
        return await offload(work) if self.call.weight > LARGE_BODY else work()

    async def read(
        self, body: Json, reader: Callable[[Json, Fields], Conversation]
    ) -> Conversation:
        model = body.get("model") or ""
        if not isinstance(model, str) or len(model) > _MAX_MODEL_NAME:
            raise InputError(f"`model` must be a name of at most {_MAX_MODEL_NAME} characters.")
        limit = self.runtime.config.limits.messages
        for key in ("messages", "input"):
            if isinstance(body.get(key), list) and len(body[key]) > limit:
                raise LimitError(f"`{key}` is over the limit of {limit:,} (limits.messages).")
        fields = Fields(self.allowed)
        conversation = await self.heavy(lambda: reader(body, fields))
        if fields.attachments and self.policy.spec.attachments == "block":
            raise InputError("This policy refuses images, audio and files: they cannot be scanned.")
        self._model, self._conversation = model, conversation
        return conversation

    async def check(self, guard: Guard, conversation: Conversation) -> Checked:
        began = monotonic()
        checked = await guard.check(conversation)
        self.services.metrics.guard_seconds("input", monotonic() - began)
        self.checked, self._decision = checked, checked.decision
        if len(checked.decision.findings) > _MAX_RECORDED:
            self._decision = await offload(_abridged, checked.decision)
        if checked.blocked:
            self.outcome = "error" if checked.decision.unavailable else "blocked"
        elif replaced := checked.decision.replaced:
            listed = ",".join(map(str, replaced[:_MAX_LISTED]))
            more = f",+{len(replaced) - _MAX_LISTED}" if len(replaced) > _MAX_LISTED else ""
            self.call.add_headers([("x-sluicegate-replaced", listed + more)])
        return checked

    async def forward(self, route: str, body: Json, headers: Set[str] = frozenset()) -> Answer:
        """Send the very object that was scanned, so that a repeated key cannot differ."""
        target = choose(self.runtime.targets, self._model)
        if target.only_model:
            body["model"] = target.only_model
        data = await self.heavy(lambda: dumps(body))
        self._answer = await self.services.upstreams.send(
            target, route, data, self.call, self.runtime.access, headers
        )
        self.call.reply_headers += self._answer.headers
        return self._answer

    def fail(self, error: DefenseError | ModelError) -> Refusal:
        self.outcome, self._fault = "error", str(error)
        return refusal_for(error)

    @asynccontextmanager
    async def accounted(self, *, record: bool) -> AsyncIterator[None]:
        """Whatever ends the block, upstream is closed and the exchange is counted."""
        if record:
            self.services.under_way[self.call.id] = self._caller.name
        try:
            yield
        except (DefenseError, ModelError) as error:
            await self.call.refuse(self.fail(error))
        except Refusal as refusal:
            if self._decision is None:
                raise
            self.outcome = "blocked" if self.outcome == "blocked" else "error"
            await self.call.refuse(refusal)
        except CallerLeft:
            pass
        finally:
            self.settle()
            if self._answer:
                await self._answer.close()

    def settle(self) -> None:
        """Count and record the exchange, once. A stream does so before its last frame, so that a
        caller who has seen the end finds the exchange in the metrics and the store."""
        record = self.services.under_way.pop(self.call.id, None) is not None
        decision, self._decision = self._decision, None
        if decision is None:
            return
        generated, delivered = Reply(finish=""), None
        metrics, seconds = self.services.metrics, monotonic() - self.call.began
        if self.reply:
            decision = decision.merge(self.reply.decision)
            generated, delivered = self.reply.generated, self.reply.delivered
            metrics.guard_seconds("output", self.output_seconds)
        status, policy = self.call.status or 499, self.policy
        first = self.first_text and self.first_text - self.call.began
        metrics.exchange(
            self._route,
            policy.name,
            self.outcome,
            status,
            decision,
            seconds,
            first,
            generated.usage,
        )
        if record and self._conversation:
            delivered = None if delivered == generated else delivered
            self.services.recorder.submit(
                Exchange(self._conversation, generated, delivered, decision, self.call.id),
                policy=policy.name,
                key=self._caller.name,
                route=self._route,
                model=self._model,
                outcome=self.outcome,
                judges=policy.judges,
                scrubber=policy.scrubber,
            )
        if log.isEnabledFor(logging.INFO):
            log.info("exchange", extra=self._summary(decision, status, seconds))

    def _summary(self, decision: Decision, status: int, seconds: float) -> Json:
        found = (f"{each.direction}:{each.defense}:{each.category}" for each in decision.findings)
        optional = {
            "key": self._caller.name,
            "findings": list(dict.fromkeys(found)),
            "defense_errors": [f"{each.defense}: {each.reason}" for each in decision.errors],
            "fault": self._fault,
            "upstream_id": self._answer and self._answer.request_id,
        }
        return {
            "id": self.call.id,
            "route": self._route,
            "policy": self.policy.name,
            "status": status,
            "outcome": self.outcome,
            "action": decision.action,
            "ms": round(seconds * 1000, 1),
            **{name: value for name, value in optional.items() if value},
        }


def _abridged(decision: Decision) -> Decision:
    """The first findings, and of the rest one of each kind in each place. All were acted on."""
    first, rest = decision.findings[:_MAX_RECORDED], decision.findings[_MAX_RECORDED:]
    kinds = {(each.defense, each.category, each.action, each.place): each for each in rest}
    return replace(decision, findings=(*first, *kinds.values()))
