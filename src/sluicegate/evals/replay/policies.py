"""One configuration's policies, as a replay uses them."""

from dataclasses import replace

from sluicegate.config import Builder, Config
from sluicegate.core import ConfigError, Decision, Exchange, Failure, LimitError
from sluicegate.defenses import Guard
from sluicegate.evals.censoring import Censor
from sluicegate.evals.replay.traffic import Outcome, has_reply


class Policy:
    """One guard, and what may be shown of the text that it checks."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self.censor = Censor(guard)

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
