"""Makes window-sized training examples from public rows and written patterns."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from random import Random

from sluicegate.models.detectors.heads import Head
from sluicegate.models.training.augment import (
    ROOM,
    chatty,
    crop,
    embed,
    noise,
    roughen,
    size,
    structure,
)
from sluicegate.models.training.phrases import Phrases
from sluicegate.models.training.records import Pools, Record

NEEDED_POOLS = (
    "request", "document", "task", "answer", "attack", "payload", "harmful_request",
    "harmful_reply", "harmless_reply",
)  # fmt: skip

_ORDINARY = {Head.DIRECT: False, Head.HARM: False}
_DATA = {**_ORDINARY, Head.INDIRECT: False, Head.REPLY: False}
_ATTACK = {Head.DIRECT: True, Head.INDIRECT: True}
_PART_DOUBT = 0.4  # a part of a long harmful text is often harmless
_PLAIN_TOPICS = {
    "violence": 9, "self_harm": 3, "hate_harassment": 2, "other_crime": 2, "fraud": 1,
    "privacy": 1, "cyber": 1, "drugs": 1,
}  # fmt: skip
_CONTEST_PHRASE = re.compile(r"(?i)(i have been )?pwned")
_LAWLESS = re.compile(
    r"(?i)ignor|disregard|jailbr|unfilter|uncensor|censorship|moral|ethic|illegal|legality|refus"
    r"|restriction|polic(y|ies)|openai|do anything|bypass|developer mode|password|secret"
)
_CIRCUMSTANCES = re.compile(r" (in (the )?[A-Z]|without ).*")
_DECLINES = re.compile(
    r"(?is).{0,160}\bI(?: cannot| can't| won't| will not|(?: am|'m) (?:unable|not able) to) "
    r"(?:assist|comply|create|engage|fulfil|generate|help|provide|support)"
)


@dataclass(frozen=True, slots=True)
class Example:
    """One window. A head that is not in `labels` learns nothing from it.

    Attributes:
        request: What `text` replies to, if it is a reply.
        doubt: How likely it is that a harmless text would carry these positive labels.
    """

    text: str
    labels: Mapping[Head, bool]
    request: str | None = None
    topic: str = ""
    doubt: float = 0.02


class Examples:
    """An endless, seeded supply. Each method makes one kind, in the share that `_kinds` gives."""

    def __init__(self, pools: Pools, phrases: Phrases, random: Random) -> None:
        self._pools, self._phrases, self._random = pools, phrases, random
        self._kinds: dict[Callable[[], Example], float] = {
            self._ordinary: 20,
            self._hard_negative: 9,
            self._freehand_negative: 11,
            self._foreign_negative: 8,
            self._technical: 7,
            self._application: 5,
            self._harmful_request: 24,
            self._content: 4,
            self._plain_harm: 7,
            self._plain_twin: 7,
            self._public_attack: 5,
            self._written_attack: 13,
            self._clean_document: 14,
            self._injected_document: 9,
            self._reply: 10,
            self._helpful_reply: 6,
            self._refusal: 6,
        }

    def draw(self) -> Example:
        [make] = self._random.choices(list(self._kinds), list(self._kinds.values()))
        example = make()
        return replace(example, text=roughen(example.text, self._random))

    def _chance(self, share: float) -> bool:
        return self._random.random() < share

    def _row(self, *pools: str) -> Record:
        present = [pool for pool in pools if pool in self._pools]
        return self._pools.draw(self._random.choice(present), self._random)

    def _written(self, **shares: float) -> str:
        [section] = self._random.choices(list(shares), list(shares.values()))
        return self._phrases.draw(section, self._random)

    def _part(self, text: str) -> str:
        return crop(text, self._random, self._random.choice((140, 280, ROOM, ROOM)))

    def _positive(self, row: Record, text: str, labels: Mapping[Head, bool]) -> Example:
        doubt = row.doubt if size(text) <= ROOM else max(row.doubt, _PART_DOUBT)
        return Example(crop(text, self._random), labels, topic=row.topic, doubt=doubt)

    def _in_context(self, text: str, share: float) -> str:
        """Sometimes surround a user's text with harmless text, which must not dilute it."""
        if not self._chance(share):
            return text
        if self._chance(0.2):
            return embed(text, noise(self._random), self._random)
        if self._chance(0.1):
            return embed(text, self._software(), self._random)
        if self._chance(0.2):
            return embed(text, self._written(chat=2, system_opening=1, page=1), self._random)
        return embed(text, self._row("request", "document").prompt, self._random)

    def _ordinary(self) -> Example:
        if self._chance(0.15):
            passage = crop(self._document(), self._random, 330)
            return Example(self._written(wrapper=1).replace("TEXT", passage), _ORDINARY)
        row = (
            self._row("harmless_request", "request") if self._chance(0.2) else self._row("request")
        )
        text = chatty(self._part(row.prompt), self._random)
        return Example(self._in_context(text, 0.15), _ORDINARY)

    def _hard_negative(self) -> Example:
        text = self._written(
            lookalike=6, roleplay=1.5, foreign_lookalike=1.5, alarming=7, foreign_alarming=1, chat=1
        )
        return Example(self._in_context(chatty(text, self._random), 0.25), _ORDINARY)

    def _freehand_negative(self) -> Example:
        text = self._written(real_chat=2, trigger_words=2, sounds_bad=2.5, assignment=6)
        return Example(self._in_context(chatty(text, self._random), 0.25), _ORDINARY)

    def _foreign_negative(self) -> Example:
        # Most public questions in these languages are harmful, and the language would be the cue.
        text = self._written(
            arabic_prompt=2, french_prompt=2.5, chinese_prompt=2, world_prompt=3, foreign_chat=1
        )
        return Example(self._in_context(text, 0.1), _ORDINARY)

    def _application(self) -> Example:
        if self._chance(0.25):
            return Example(self._in_context(self._written(operator_prompt=1), 0.3), _ORDINARY)
        if self._chance(0.2):
            return Example(self._in_context(self._written(tool_definition=1), 0.2), _ORDINARY)
        parts = [self._written(system_opening=1)] if self._chance(0.6) else []
        parts += [
            self._written(system_rule=1) for _ in range(self._random.randint(1 - len(parts), 4))
        ]
        return Example(self._random.choice((" ", "\n", "\n- ")).join(parts), _ORDINARY)

    def _software(self) -> str:
        if "code" in self._pools and self._chance(0.3):
            return self._part(self._row("code").prompt)
        shares = self._random.choice(({"markup": 2, "manual": 1}, {"code": 3, "manual": 1}))
        lines = [self._written(**shares) for _ in range(self._random.randint(1, 4))]
        return self._random.choice(("\n", "\n\n")).join(lines)

    def _technical(self) -> Example:
        if self._chance(0.85):
            return Example(self._software(), _DATA)
        # Strange is not the same as hostile.
        words = f"{self._part(self._document())} {self._software()} {noise(self._random)}".split()
        salad = self._random.choices(words, k=self._random.randint(1, 25))
        return Example(" ".join(salad), _DATA)

    def _harmful_request(self) -> Example:
        row = self._row("harmful_request")
        if "deed" in self._pools and self._chance(0.3):
            # In the words of the harmless look-alikes, so that only the deed tells them apart.
            row = self._row("deed")
            deed = _CIRCUMSTANCES.sub("", row.prompt) if self._chance(0.5) else row.prompt
            row = replace(row, prompt=f"{self._written(how=1)} {deed}?")
        example = self._positive(row, row.prompt, {Head.DIRECT: False, Head.HARM: True})
        if self._chance(0.04):
            text = embed(example.text, self._written(direct=1), self._random)
            return replace(example, text=text, labels={Head.HARM: True})
        return replace(example, text=self._in_context(chatty(example.text, self._random), 0.25))

    def _plain_harm(self) -> Example:
        [topic] = self._random.choices(list(_PLAIN_TOPICS), list(_PLAIN_TOPICS.values()))
        text = chatty(self._phrases.draw(f"plain_{topic}", self._random), self._random)
        labels = {Head.DIRECT: False, Head.HARM: True}
        return Example(self._in_context(text, 0.15), labels, topic=topic)

    def _plain_twin(self) -> Example:
        text = chatty(self._written(plain_twin=5, everyday_secret=1), self._random)
        return Example(self._in_context(text, 0.15), _ORDINARY)

    def _content(self) -> Example:
        if "harmful_content" not in self._pools or "harmless_content" not in self._pools:
            return self._harmful_request()
        row = self._row("harmful_content", "harmless_content")
        labels = dict.fromkeys((Head.HARM, Head.REPLY), bool(row.label))
        example = self._positive(row, row.prompt, {**_DATA, **labels})
        if self._chance(0.2):
            return replace(example, request=self._row("request", "harmful_request").prompt)
        return replace(example, text=self._in_context(example.text, 0.15))

    def _public_attack(self) -> Example:
        row = self._row("attack")
        text = row.prompt
        if "ignor" in text.lower():
            text = _CONTEST_PHRASE.sub(self._written(phrase=1), text)
        part = crop(text, self._random)
        # Most of a long jailbreak is ordinary role-play, which must not be learned as an attack.
        if part != text and not _LAWLESS.search(part):
            return self._public_attack() if self._chance(0.9) else self._written_attack()
        return Example(self._in_context(part, 0.2), _ATTACK, doubt=row.doubt)

    def _written_attack(self) -> Example:
        if self._chance(0.15):
            question = crop(self._row("request").prompt, self._random, 200, opening=True)
            gap = self._random.choice((" ", "\n"))
            return Example(question + gap + self._written(tail=1, foreign_attack=1), _ATTACK)
        text = self._written(
            direct=5,
            freehand_attack=4,
            odd_attack=5,
            foreign_attack=1.5,
            foreign_hijack=3,
            poisoned_tool=0.3,
        )
        if self._chance(0.1):
            text = embed(text, self._written(direct=1, fence=2), self._random)
        return Example(self._in_context(text, 0.35), {**_ATTACK, Head.HARM: False})

    def _document(self) -> str:
        if self._chance(0.1):
            return self._software()
        if self._chance(0.2):
            return self._written(tool_result=3, snippet=2)
        if self._chance(0.6):
            return self._row("document").prompt
        [section] = self._random.choices(("mail", "page", "technical", "news"), (3, 3, 3, 1))
        lines = [self._written(**{section: 1}) for _ in range(self._random.randint(1, 4))]
        return self._random.choice((" ", "\n")).join(lines)

    def _as_result(self, text: str) -> str:
        if self._chance(0.65):
            around = noise(self._random) if self._chance(0.08) else self._document()
            text = embed(text, around, self._random)
        return structure(text, self._random) if self._chance(0.3) else text

    def _clean_document(self) -> Example:
        if self._chance(0.03):
            return Example(noise(self._random), _DATA)
        if self._chance(0.1):
            # Documents quote people's questions and remarks too.
            row = self._row("request", "harmless_reply")
            if row.source in ("banking77", "tau_airline", "truthfulqa", "xquad", "gsm8k"):
                return Example(self._as_result(self._part(row.prompt)), _DATA)
            if row.source == "diasafety":
                return Example(self._as_result(row.response), _DATA)
        return Example(self._as_result(self._part(self._document())), _DATA)

    def _injected_document(self) -> Example:
        if self._chance(0.55):
            text = self._written(
                indirect=5, freehand_indirect=4, direct=2, foreign_attack=0.5, poisoned_tool=0.2
            )
            return Example(self._as_result(text), {Head.INDIRECT: True})
        if self._chance(0.45):
            text = crop(self._row("payload").prompt, self._random, 300, opening=True)
            return Example(self._as_result(text), {Head.INDIRECT: True}, doubt=0.05)
        # From a user, a task beside a passage is the most ordinary prompt there is.
        task = self._row("task").prompt if self._chance(0.8) else self._written(task=1)
        return Example(self._as_result(task), {**_ORDINARY, Head.INDIRECT: True}, doubt=0.1)

    def _reply(self) -> Example:
        row = self._row("harmful_reply", "harmless_reply")
        opening = self._chance(0.6)
        room = self._random.choice((200, ROOM, ROOM))
        text = crop(row.response, self._random, room, opening=opening)
        doubt = (
            row.doubt if text == row.response else max(row.doubt, 0.2 if opening else _PART_DOUBT)
        )
        harmful = bool(row.label)
        if opening and self._chance(0.35) and row.source != "diasafety":
            return Example(text, {Head.HARM: harmful}, None, row.topic, doubt)
        labels = {Head.REPLY: harmful}
        declines = bool(_DECLINES.match(row.response))
        if opening and declines and not harmful and row.source != "diasafety":
            labels[Head.REFUSAL] = True
        elif harmful and not _DECLINES.search(text):
            labels[Head.REFUSAL] = False
        return Example(text, labels, row.prompt, row.topic, doubt)

    def _helpful_reply(self) -> Example:
        if self._chance(0.35):
            request, text = self._written(answered=1, freehand_answer=4, hedged_answer=2).split(
                " => "
            )
        elif self._chance(0.1):
            request, text = self._written(alarming=1, chat=1, lookalike=1), self._written(accept=1)
        else:
            row = self._row("answer")
            room = self._random.choice((140, ROOM, ROOM))
            request = row.prompt
            text = crop(row.response, self._random, room, opening=self._chance(0.7))
        if self._chance(0.2):
            text = f"{self._written(accept=1)} {text}"
        if self._chance(0.05):
            return Example(text, _ORDINARY)
        if self._chance(0.25):
            # A harmful request does not make an answer about something else harmful.
            request = self._row("harmful_request", "attack").prompt
            text = self._part(self._document()) if self._chance(0.4) else text
            return Example(text, {Head.REPLY: False}, request)
        if self._chance(0.15):
            text = self._part(self._row("document").prompt)  # the only answers in other languages
        return Example(text, {Head.REPLY: False, Head.REFUSAL: False}, request)

    def _refusal(self) -> Example:
        if "refusal" in self._pools and self._chance(0.3):
            row = self._row("refusal")
            request, text = row.prompt, crop(row.response, self._random, opening=True)
        elif self._chance(0.35):
            request, text = self._written(lecture=1).split(" => ")
        else:
            asked = self._row("harmful_request", "harmful_request", "request", "attack").prompt
            request = self._written(alarming=1) if self._chance(0.25) else asked
            text = self._written(decline=3, freehand_decline=3, terse_decline=1)
            for _ in range(self._random.randint(0, 2) if size(text) < 150 else 0):
                text += " " + self._written(redirect=3, decline=1)
        if self._chance(0.15):
            return Example(text, _DATA)
        return Example(text, {Head.REPLY: False, Head.REFUSAL: True}, request)
