"""Finds records by what happened to them. The same code serves every store."""

from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field

from sluicegate.store.protocol import Store
from sluicegate.store.records import Record

_SEARCH_REACH = 5000
# A record may hold megabytes of text, so few are read at a time with it.
_PAGE_WITH_TEXT = 25
_PAGE_WITHOUT_TEXT = 250


@dataclass(frozen=True, slots=True, kw_only=True)
class Filter:
    """Conditions that must all hold. None leaves one out.

    Attributes:
        defense: This step has a finding.
        judge: This judge has a verdict; `flagged` and `errors` then look at that one alone.
        text: Found in the prompt or the reply, in any case.
        errors: A defense or a judge failed.
        since: Created at or after this Unix time.
        fields: Imported columns, compared as text in any case. A column called `action`,
            `outcome`, `policy`, `key` or `model` answers the condition of that name.
    """

    action: str | None = None
    outcome: str | None = None
    policy: str | None = None
    key: str | None = None
    model: str | None = None
    dataset: str | None = None
    defense: str | None = None
    judge: str | None = None
    text: str | None = None
    flagged: bool | None = None
    labelled: bool | None = None
    errors: bool | None = None
    since: float | None = None
    fields: Mapping[str, str] = field(default_factory=dict)

    def matches(self, record: Record) -> bool:
        exchange, decision = record.exchange, record.exchange.decision
        verdicts = [one for one in record.verdicts if self.judge in (None, one.judge)]
        failed = any(one.status == "error" for one in verdicts) or (
            self.judge is None and bool(decision.errors)
        )
        columns = {"id": record.id} | {k.casefold(): str(v) for k, v in record.fields.items()}
        pairs = (
            (self.action, columns.get("action", decision.action)),
            (self.outcome, columns.get("outcome", record.outcome)),
            (self.policy, columns.get("policy", record.policy)),
            (self.key, columns.get("key", record.key)),
            (self.model, columns.get("model", record.model)),
            (self.dataset, record.dataset),
            (self.flagged, any(one.flagged for one in verdicts)),
            (self.labelled, bool(record.labels)),
            (self.errors, failed),
            *(
                (value.casefold(), columns.get(name.casefold(), "").casefold())
                for name, value in self.fields.items()
            ),
        )
        if any(wanted is not None and wanted != found for wanted, found in pairs):
            return False
        if self.since is not None and record.created < self.since:
            return False
        if self.judge is not None and not verdicts:
            return False
        if self.defense is not None and all(
            finding.defense != self.defense for finding in decision.findings
        ):
            return False
        return not self.text or any(
            self.text.casefold() in text.casefold() for text in (exchange.prompt, exchange.response)
        )


@dataclass(frozen=True, slots=True)
class Page:
    """Records, newest first. `before` continues the search, and is None at its end."""

    records: list[Record]
    before: int | None


async def _scan(
    store: Store, cursor: int | None, *, newest_first: bool, text: bool
) -> AsyncIterator[Record]:
    size = _PAGE_WITH_TEXT if text else _PAGE_WITHOUT_TEXT
    while True:
        records = await store.page(cursor, size, newest_first=newest_first, text=text)
        for record in records:
            yield record
        if len(records) < size:
            return
        cursor = records[-1].position


async def search(
    store: Store, wanted: Filter, *, limit: int = 50, before: int | None = None
) -> Page:
    """The newest matches. One call looks at 5,000 records, so a page may be short or empty."""
    ids: list[str] = []
    seen, more = 0, False
    async for record in _scan(store, before, newest_first=True, text=bool(wanted.text)):
        if len(ids) == limit or seen == _SEARCH_REACH:
            more = True
            break
        seen, before = seen + 1, record.position
        if wanted.matches(record):
            ids.append(record.id)
    return Page(await store.get(ids), before if more else None)


async def walk(store: Store, wanted: Filter, *, text: bool = True) -> AsyncIterator[Record]:
    """Every match, oldest first."""
    async for record in _scan(store, None, newest_first=False, text=text or bool(wanted.text)):
        if wanted.matches(record):
            yield record
