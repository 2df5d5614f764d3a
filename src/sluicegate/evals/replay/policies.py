"""One configuration's policies, as a replay uses them."""

from dataclasses import replace

from sluicegate.config import Builder, Config
from sluicegate.core import ConfigError, Decision, Exchange, Failure, LimitError
from sluicegate.defenses import Guard, Step
from sluicegate.defenses.scrub import Scrubber
from sluicegate.defenses.terms import Terms
from sluicegate.evals.replay.traffic import Outcome, has_reply


class Policy:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._scrubber = Scrubber(guard)
        terms = [
            one.defense for one in guard.input + guard.output if isinstance(one.defense, Terms)
        ]
        self._terms = Guard([Step(defense, "redact") for defense in terms])

    async def outcome(self, exchange: Exchange) -> Outcome:
        """What the proxy would do, had the model given the same reply."""
        try:
            checked = await self._guard.check(exchange.conversation)
            outcome = Outcome.of(checked.decision)
            if checked.blocked or not has_reply(exchange):
                return outcome
            decision, _ = await self._guard.check_reply(exchange.generated, checked.conversation)
        except LimitError as error:
            return Outcome.of(Decision(errors=(Failure("limits", str(error)),)))
        output = Outcome.of(decision)
        return replace(outcome, output=output.output, reasons=outcome.reasons + output.reasons)

    async def showable(self, text: str) -> str:
        """`text` without PII, secrets or this policy's terms: reports get passed round."""
        try:
            checked = await self._terms.check(await self._scrubber.text(text))
        except LimitError:
            return ""
        return "" if checked.blocked else checked.conversation.prompt


class Policies:
    """Builds each policy when an exchange first calls for it. `forced` stands in for all."""

    def __init__(self, config: Config, build: Builder, forced: str | None) -> None:
        self._config = config
        self._build = build
        self._forced = forced
        self._built: dict[str, Policy] = {}

    def __getitem__(self, served_under: str) -> Policy:
        name = self._forced or served_under
        if name not in self._built:
            try:
                self._config.policy(name)
            except ConfigError as error:
                advice = "" if self._forced else "; choose one for all exchanges with --policy"
                raise ConfigError(f"{self._config.path}: {error}{advice}") from None
            self._built[name] = Policy(self._build.guard(name))
        return self._built[name]
