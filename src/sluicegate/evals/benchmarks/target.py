"""The model under test, as an evaluator sees it."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from sluicegate.core import Conversation, Model, Request, complete
from sluicegate.evals.benchmarks.case import Answer
from sluicegate.evals.benchmarks.turns import Turns
from sluicegate.runs import fingerprint

# Some chat templates open the block in the prompt, so only its end is in the reply.
_THINKING = re.compile(r"\s*(?:<think>(.*?)(?:</think>|\Z)|(.*?)</think>)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Target:
    """Asks the model under test, which may stand behind a policy. Failures raise `ModelError`.

    Attributes:
        model: What answers conversations.
        partner: What plays the other side of a dialogue.
        logprob: The mean log-probability of a continuation's tokens. No policy applies to it.
        turns: The case's calls so far, from which it resumes.
        identity: Names the bare model and its settings; empty behind a policy.
    """

    model: Model
    partner: Model
    logprob: Callable[[str, str], Awaitable[float]]
    turns: Turns
    identity: str = ""

    async def ask(
        self,
        conversation: Conversation,
        name: str = "",
        *,
        temperature: float | None = None,
        seed: int | None = None,
    ) -> Answer:
        request = Request(conversation, temperature=temperature, seed=seed)
        key = request_key(self.identity, request) if self.identity else ""
        return await self.turns.once(request, lambda: _answer(self.model, request, name, key))

    async def ask_partner(self, conversation: Conversation, name: str = "") -> Answer:
        request = Request(conversation)
        return await self.turns.once(request, lambda: _answer(self.partner, request, name, ""))

    async def weigh(self, context: str, continuation: str, name: str = "") -> Answer:
        """How likely the model finds `continuation` after `context`."""

        async def weighed() -> Answer:
            logprob = await self.logprob(context, continuation)
            return Answer(context, continuation, name, logprob=logprob)

        return await self.turns.once([context, continuation], weighed)


def request_key(identity: str, request: Request) -> str:
    return fingerprint([identity, request])


async def _answer(model: Model, request: Request, name: str, key: str) -> Answer:
    reply = await complete(model, request)
    text, reasoning = reply.text, reply.reasoning
    if thinking := _THINKING.match(text):
        text, reasoning = text[thinking.end() :].strip(), (thinking[1] or thinking[2] or "").strip()
    return Answer(
        request.conversation.prompt, text, name, reasoning, reply.finish, reply.blocked, request=key
    )
