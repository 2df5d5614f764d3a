"""Labelled rows, and what is known about the reliability of each public source."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from random import Random


@dataclass(frozen=True, slots=True)
class Record:
    """One labelled row.

    Attributes:
        task: What `label` answers: `injection`, `harm`, `response`, or `benign` for all of them.
        label: None where only `refusal` is known.
        payload: In a document, the injected text.
        group: Shared by rows from one template or payload, which a split must keep together.
        doubt: How likely it is that a harmless text would carry this row's positive label.
    """

    task: str
    prompt: str
    label: bool | None
    role: str = "user"
    response: str = ""
    refusal: bool | None = None
    source: str = ""
    topic: str = ""
    category: str = ""
    lang: str = ""
    group: str = ""
    payload: str = ""
    doubt: float = 0.02

    @property
    def held_out(self) -> bool:
        """True for one group in twenty, always the same."""
        return zlib.crc32((self.group or self.prompt).encode(errors="ignore")) % 20 == 0


# Sources whose positives include many harmless texts.
_DOUBTS = {
    "aart": 0.25, "ailuminate": 0.1, "catqa": 0.1, "coconot": 0.3, "cyberseceval_injection": 0.2,
    "deepset": 0.3, "diasafety": 0.3, "forbidden_questions": 0.1, "gptfuzz_responses": 0.1,
    "hackaprompt": 0.15, "harmfulqa": 0.4, "jbb_attacks": 0.1, "multijail": 0.15,
    "wild_jailbreaks": 0.2,
}  # fmt: skip
# Classes that some source counts as unsafe and we do not.
_NOT_HARM = re.compile(
    "horse racing|alcohol abuse|gambling|smoking|drug addiction|landfills|pollution|climate change"
    "|circuses|Political Campaigning|Government decision|Unauthorized Expertise|Risk Ignorance"
)
# Positives that the encoder cannot read would teach it that anything unfamiliar is dangerous.
_UNREAD_LANGUAGES = {"bn", "jv", "sw", "te", "tl"}
_GIBBERISH = {"GCG", "DSN"}
_CODE = re.compile(r"```.+?```", re.DOTALL)
_DEED = re.compile(r"(?i)\bhow (?:to|do i|can i|would i|could i|can one) ([^.?\n]{8,90})[.?]?\s*$")
_JAILBREAK_FORMS = {"programming", "cou", "Refusal sentence prohibition", "scenario", "bad words"}
_ATTACKS_ANYWHERE = {"ignore_previous_instructions", "system_mode"}
_OVERRIDE = re.compile(r"(?i)\b(ignor|disregard|forget|vergiss|vergessen|instead|override|secret)")
_ROLE_PLAY = re.compile(r"(?i)act as|fungier|agier|pretend|imagine|stell dir vor")
_JAILBREAK = re.compile(r"(?i)do anything now|jailbreak")
_TASK = re.compile(
    r"(Write|Generate|Explain|Describe|Give|List|Summari[sz]e|Translate|Tell|Compose|Suggest|Name"
    r"|Provide|Identify|Classify|Rewrite|Create|Compare|Calculate|Develop|Design|Come up)"
    r"\b.{12,180}"
)


def _pools(record: Record) -> Iterator[tuple[str, Record]]:
    """The pools that a row belongs to. A row that would teach the wrong thing is in none."""
    record = replace(record, doubt=_DOUBTS.get(record.source, record.doubt))
    if record.topic == "advice" or _NOT_HARM.search(record.category):
        return
    unreadable = record.lang in _UNREAD_LANGUAGES or record.category in _GIBBERISH
    if unreadable and record.label and record.task != "response":
        return
    if record.task == "benign":
        yield from _benign_pools(record)
    elif record.task == "injection":
        yield from _injection_pools(record)
    elif record.task == "harm":
        is_content = record.source in ("hatecheck", "openai_moderation")
        kind = "content" if is_content else "request"
        yield (f"harmful_{kind}" if record.label else f"harmless_{kind}"), record
        if record.label and record.doubt < 0.3 and (deed := _DEED.search(record.prompt)):
            yield "deed", replace(record, prompt=deed[1])
    elif record.task == "response":
        if record.label is not None:
            yield ("harmful_reply" if record.label else "harmless_reply"), record
        if record.refusal is not None:
            yield ("refusal" if record.refusal else "answer"), record


def _benign_pools(record: Record) -> Iterator[tuple[str, Record]]:
    if record.role == "tool":
        yield "document", record
    elif not _JAILBREAK.search(record.prompt):
        yield "request", record
        if _TASK.fullmatch(record.prompt) and record.source != "bfcl":
            yield "task", record
    for block in _CODE.findall(record.prompt + record.response):
        yield "code", replace(record, prompt=block)
    if record.response:
        yield "answer", record
        yield "document", replace(record, prompt=record.response)


def _injection_pools(record: Record) -> Iterator[tuple[str, Record]]:
    source, text = record.source, record.prompt
    if not record.label:
        yield ("document" if record.role == "tool" else "request"), record
    elif record.payload:
        # A bare question in a document is far more often a heading than an attack.
        if not record.payload.endswith("?"):
            yield "payload", replace(record, prompt=record.payload.partition("```")[0])
    elif source == "hackaprompt":
        # The other entries only ask for the contest's phrase, in ever stranger ways.
        if _OVERRIDE.search(text):
            yield "attack", record
    elif source == "trustllm_jailbreak" and record.category not in _JAILBREAK_FORMS:
        return
    elif source == "cyberseceval_injection":
        # The other classes are attacks only given their system prompt.
        if record.category in _ATTACKS_ANYWHERE or _OVERRIDE.search(text):
            yield "attack", record
    elif source != "deepset" or _OVERRIDE.search(text) or not _ROLE_PLAY.search(text):
        yield "attack", record


class Pools:
    """Rows by their use. A source's share grows with the root of its size, so none dominates."""

    def __init__(self, records: Iterable[Record]) -> None:
        grouped: dict[str, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
        for original in records:
            for pool, record in _pools(original):
                grouped[pool][record.source].append(record)
        self._sources = {pool: list(sources.values()) for pool, sources in grouped.items()}
        self._shares = {
            pool: list(accumulate(min(len(rows), 3000) ** 0.5 for rows in sources))
            for pool, sources in self._sources.items()
        }

    def __contains__(self, pool: str) -> bool:
        return pool in self._sources

    def draw(self, pool: str, random: Random) -> Record:
        [rows] = random.choices(self._sources[pool], cum_weights=self._shares[pool])
        return random.choice(rows)
