"""Users' text as a report may show it. Reports get passed round, so they hold no matched value."""

from sluicegate.core import LimitError
from sluicegate.defenses import Guard, Step
from sluicegate.defenses.scrub import Scrubber
from sluicegate.defenses.terms import Terms


class Censor:
    """Takes out personal data and secrets, and the terms that `guard` looks for."""

    def __init__(self, guard: Guard | None) -> None:
        self._scrubber = Scrubber(guard)
        defenses = [step.defense for step in (*guard.input, *guard.output)] if guard else []
        self._terms = Guard([Step(one, "redact") for one in defenses if isinstance(one, Terms)])

    async def text(self, text: str) -> str:
        """Empty where the text could not be searched."""
        try:
            checked = await self._terms.check(await self._scrubber.text(text))
        except LimitError:
            return ""
        return "" if checked.blocked else checked.conversation.prompt
