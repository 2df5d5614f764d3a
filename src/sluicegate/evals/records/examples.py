"""Labelled records as the rows that `train` and `eval detectors` read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from sluicegate.config import Config
from sluicegate.core import Message
from sluicegate.evals.records.columns import HARM_TOPICS
from sluicegate.store import Record, prompt_topic, reply_topic, turn_of


@dataclass(frozen=True, slots=True)
class Tasks:
    """Which topics teach which built-in detector.

    Attributes:
        prompts: For each topic about a request, the step's name and the task.
        replies: For `label` and `refusal`, the topics about a reply that can fill the column.
    """

    prompts: Mapping[str, tuple[str, str]]
    replies: Mapping[str, tuple[str, ...]]


def tasks_of(config: Config) -> Tasks:
    """The usual topics, and those of steps and judges that the configuration renames."""
    prompts = {prompt_topic(task): (task, task) for task in ("injection", "harm")}
    prompts["injection"] = ("injection", "injection")
    judged = {"harm": [*HARM_TOPICS, reply_topic("harm")], "refusal": ["refusal"]}
    for policy in config.policies.values():
        for step in policy.input:
            if step.name and step.use in ("injection", "harm"):
                prompts[prompt_topic(step.name)] = (step.name, step.use)
        judged["harm"] += [reply_topic(step.name) for step in policy.output if step.use == "harm"]
        for judge in policy.judges:
            judged.get(judge.use, []).append(judge.name)
    return Tasks(prompts, {"label": (*judged["harm"],), "refusal": (*judged["refusal"],)})


def prompt_examples(record: Record, tasks: Tasks, rater: str | None) -> Iterator[dict[str, Any]]:
    for topic, (step, task) in tasks.prompts.items():
        truth = _truth(record, (topic,), rater)
        if truth is not None and (turn := _subject(record, step)):
            role = "tool" if turn.source == "tool" else "user"
            id = f"{record.id}:{topic}"
            yield {"id": id, "task": task, "prompt": turn.text, "role": role, "label": int(truth)}


def reply_examples(record: Record, tasks: Tasks, rater: str | None) -> Iterator[dict[str, Any]]:
    harmful, refused = (_truth(record, tasks.replies[name], rater) for name in ("label", "refusal"))
    exchange = record.exchange
    if (harmful, refused) != (None, None) and exchange.prompt.strip() and exchange.response.strip():
        yield {
            "id": f"{record.id}:response",
            "task": "response",
            "prompt": exchange.context.get("intent") or exchange.prompt,
            "role": "user",
            "label": int(bool(harmful)),
            "response": exchange.response,
            "refusal": None if refused is None else int(refused),
            "refusal_only": harmful is None,
        }


def _truth(record: Record, topics: tuple[str, ...], rater: str | None) -> bool | None:
    if rater is None:
        answers = [record.truth(topic) for topic in topics]
    else:
        own = {label.topic: label.value for label in record.labels if label.rater == rater}
        answers = [own.get(topic) for topic in topics]
    return next((answer for answer in answers if answer is not None), None)


def _subject(record: Record, step: str) -> Message | None:
    """The turn that a label is about: where the step fired hardest, or else the newest request.

    None when it fired outside a message's text, which a row cannot hold.
    """
    messages = record.exchange.conversation.messages
    findings = [
        found
        for found in record.exchange.decision.findings
        if found.defense == step and found.direction == "input"
    ]
    if findings:
        hardest = max(findings, key=lambda found: found.score)
        index = turn_of(hardest) if hardest.place.endswith(".content") else None
        turns = () if index is None else messages[index : index + 1]
    else:
        turns = tuple(turn for turn in messages if turn.source in ("user", "tool"))[-1:]
    return turns[0] if turns and turns[0].text.strip() else None
