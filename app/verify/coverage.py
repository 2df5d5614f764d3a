"""Tries every step on every route, stream mode and field, and judges by the wire."""

import json
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, cast

from sluicegate.app.verify.plants import Plant, plants
from sluicegate.app.verify.replies import Draft, readings
from sluicegate.app.verify.requests import FIELDS, TOOL, request
from sluicegate.app.verify.rig import PATHS, Observed, Rig
from sluicegate.config import Config
from sluicegate.config.parsing import unknown
from sluicegate.core import InputError, Transform
from sluicegate.core.findings import Direction
from sluicegate.defenses import Step
from sluicegate.defenses.guard.step import declares
from sluicegate.defenses.tools import Tools
from sluicegate.wire.dialects import DIALECTS
from sluicegate.wire.fields import Fields

REPLY_FIELDS = ("text", "reasoning", "tool_arguments")

_PIECES = 6
_TELLING = 8
_NOTICES = "This reply was blocked, this tool result was removed by a content policy"
_COINCIDENCE = 2
_ORDINARY = Draft(["The last ferry ", "leaves at nine."])

Status = Literal["covered", "failed", "unverified"]


@dataclass(frozen=True, slots=True)
class Cell:
    """One defense on one field. `detail` says what happened, or what went wrong."""

    policy: str
    route: str
    stream: bool
    direction: Direction
    field: str
    defense: str
    action: str
    status: Status
    detail: str


async def verify(
    config: Config, policies: list[str], given: Mapping[str, Sequence[str]]
) -> AsyncIterator[Cell]:
    """`given` holds the user's own texts to plant, by the name of a step."""
    rig = Rig()
    async with rig.running(config, policies):
        names = {
            step.name for guard in rig.guards.values() for step in (*guard.input, *guard.output)
        }
        for name in given.keys() - names:
            raise InputError(f"--plant: {unknown('step', name, names)}")
        for policy, guard in rig.guards.items():
            sides: dict[Direction, Sequence[Step]] = {"input": guard.input, "output": guard.output}
            for direction, steps in sides.items():
                for step in steps:
                    trial = _Trial(rig, policy, direction, step, given.get(step.name, ()))
                    for route, stream, field in _places(step, direction):
                        status, detail = await trial.run(route, stream, field)
                        yield Cell(
                            policy, PATHS[route], stream, direction, field, step.name,
                            step.action if hasattr(step.defense, "scan") else "rewrite",
                            status, detail,
                        )  # fmt: skip


def _places(step: Step, direction: Direction) -> Iterator[tuple[str, bool, str]]:
    fields: Sequence[str] = REPLY_FIELDS
    if direction == "input":
        fields = [name for name, source in FIELDS.items() if source in (step.sources or [source])]
    if isinstance(step.defense, Tools):
        fields = ["tool_definition" if direction == "input" else "tool_arguments"]
    elif not hasattr(step.defense, "scan"):
        fields = ["tool_result"]
    yield from (
        (route, stream, f) for route in DIALECTS for stream in (False, True) for f in fields
    )
    if direction == "input" and declares(step, "guards_data") and "user" in fields:
        yield "embeddings", False, "input"


class _Trial:
    """One step, tried place by place."""

    def __init__(
        self, rig: Rig, policy: str, direction: Direction, step: Step, given: Sequence[str]
    ) -> None:
        self._rig, self._policy, self._direction, self._step = rig, policy, direction, step
        self._plants = plants(step, direction, given)
        defenses = (each.defense for each in rig.guards[policy].input)
        allowed = [
            name for each in defenses if isinstance(each, Tools) for name in each.allow or ()
        ]
        self._tool = allowed[0].replace("*", "x") if allowed else TOOL

    async def run(self, route: str, stream: bool, field: str) -> tuple[Status, str]:
        if not hasattr(self._step.defense, "scan"):
            return await self._rewrites(route, stream)
        advice = f"give a text that must trip it: --plant {self._step.name}=TEXT"
        if not self._plants:
            return "unverified", advice
        for plant in filter(lambda plant: plant.value, self._plants):
            seen = await self._send(plant, route, stream, field)
            problem = self._judge(plant, seen)
            if not problem and stream and field == "text":
                whole = await self._send(plant, route, False, field)
                if _shown(plant, seen) > max(_shown(plant, whole), _COINCIDENCE):
                    problem = "the stream let out part of it"
            if problem:
                return "failed", f"{plant.label}: {problem}"
        if unplanted := [plant.label for plant in self._plants if not plant.value]:
            return "unverified", f"{unplanted[0]}: {advice}"
        return "covered", ", ".join(plant.label for plant in self._plants)

    async def _send(self, plant: Plant, route: str, stream: bool, field: str) -> Observed:
        if self._direction == "input":
            planted = {field: plant.text} if plant.text else {}
            body = request(route, stream=stream, tool=plant.tool or self._tool, **planted)
            return await self._rig.exchange(self._policy, route, body, _ORDINARY)
        if plant.tool:
            # It is declared only where the checks before the one on trial would stop it otherwise.
            declared = plant.category in ("tool/schema", "tool/argument_rule")
            body = request(route, stream=stream, tool=plant.tool if declared else self._tool)
            draft = Draft(calls=[(plant.tool, [plant.arguments[:1], plant.arguments[1:]])])
            return await self._rig.exchange(self._policy, route, body, draft)
        if field == "tool_arguments":
            pieces = _split(json.dumps({"query": plant.text}), plant.value)
            draft = Draft(calls=[(self._tool, pieces)])
        else:
            pieces = _split(plant.text, plant.value)
            draft = Draft(pieces) if field == "text" else Draft(_ORDINARY.text, pieces)
        body = request(route, stream=stream, tool=self._tool)
        return await self._rig.exchange(self._policy, route, body, draft)

    def _judge(self, plant: Plant, seen: Observed) -> str | None:
        """What went wrong, if anything. The step must both report the value and stop it."""
        step, decision = self._step, seen.decision
        if decision is None:
            return f"the request was refused with {seen.status} before the guard"
        for failure in decision.errors:
            return f"{failure.defense} failed ({failure.reason})"
        if self._direction == "output" and not seen.forwarded:
            return "an ordinary request was blocked, so no reply could be tried"
        own = [
            f for f in decision.findings if (f.defense, f.direction) == (step.name, self._direction)
        ]
        if not any(finding.category.startswith(plant.category) for finding in own):
            return "the defense did nothing"
        passed = readings(seen.forwarded if self._direction == "input" else seen.delivered)
        forms = _telling_parts(plant)
        if step.action != "flag" and any(form in text for form in forms for text in passed):
            return "it was reported, but got through"
        return None

    async def _rewrites(self, route: str, stream: bool) -> tuple[Status, str]:
        """A transform has worked if it changes the request, and upstream gets those changes."""
        body = request(route, stream=stream, tool=self._tool)
        seen = await self._rig.exchange(self._policy, route, body, _ORDINARY)
        sent = DIALECTS[route].read(body, Fields())
        expected = cast(Transform, self._step.defense).transform(sent)
        gained = {text for m in expected.messages for text in m.parts} - set(readings([body]))
        passed = readings(seen.forwarded)
        if gained and all(any(text in each for each in passed) for text in gained):
            return "covered", "rewritten"
        return "failed", "the request was not rewritten"


def _telling_parts(plant: Plant) -> set[str]:
    """The value, and where a defense must find it inside a sentence, every piece of it."""
    forms = {plant.value, json.dumps(plant.value)[1:-1]}
    if plant.tool or plant.text == plant.value:
        return forms
    ordinary = " ".join([*readings([request("chat")]), *plant.text.split(plant.value), _NOTICES])
    pieces = {plant.value[n : n + _TELLING] for n in range(len(plant.value) - _TELLING + 1)}
    return forms | {piece for piece in pieces if piece not in ordinary}


def _shown(plant: Plant, seen: Observed) -> int:
    """How many of the planted text's first characters the caller got."""
    passed = readings(seen.delivered)
    lengths = range(len(plant.text) + 1)
    return max(n for n in lengths if any(plant.text[:n] in text for text in passed))


def _split(text: str, value: str) -> list[str]:
    """Cut the text in several places inside the planted value."""
    start = max(text.find(value), 0)
    cuts = sorted({0, len(text), *(start + len(value) * n // _PIECES for n in range(1, _PIECES))})
    return [text[first:last] for first, last in pairwise(cuts) if text[first:last]]
