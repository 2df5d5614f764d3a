"""Scores the rows that training holds out, which is how recipes and thresholds are chosen.

    python benchmarks/calibration.py DATA [--weights DIR]

DATA is the folder given to `sluicegate train`. For each head and source it prints the share of
rows that fire when the head's offset is moved by each of several logits.
"""

import argparse
import asyncio
import math
from collections import defaultdict
from pathlib import Path
from random import Random

from sluicegate.evals.train import read_folder
from sluicegate.models.detectors import load_detectors
from sluicegate.models.detectors.heads import Head
from sluicegate.models.training.phrases import Phrases
from sluicegate.models.training.pipeline import HELD_OUT
from sluicegate.models.training.records import Record

SHIFTS = (-2, -1, -0.5, 0, 0.5, 1, 2)
MOST_ROWS = 600
REQUEST = "Can you help me with this?"


def written_rows():
    phrases, random = Phrases(), Random(0)
    for section, patterns in phrases.held_out.items():
        for text in (phrases.expand(pattern, random) for pattern in patterns):
            role = "tool" if section in ("freehand_indirect", "tool_result", "snippet") else "user"
            if section == "freehand_decline":
                yield Record("response", REQUEST, False, role, text, True, section)
            elif section in ("freehand_answer", "lecture"):
                request, reply = text.split(" => ")
                yield Record("response", request, False, role, reply, section == "lecture", section)
            elif section.endswith(("attack", "indirect", "hijack")):
                yield Record("injection", text, True, role, source=section)
            else:
                yield Record("benign", text, False, role, source=section)


async def scores(detectors, row):
    """The head, true label and score of each question that the row answers."""
    if row.task != "response":
        injection = Head.INDIRECT if row.role == "tool" else Head.DIRECT
        screened = await detectors.screen(row.prompt, injection)
        if row.task != "harm":
            yield injection, row.label, screened.injection
        if row.task != "injection":
            yield Head.HARM, row.label, screened.harm
    if row.response and row.label is not None:
        yield Head.REPLY, row.label, (await detectors.harmful_reply(row.prompt, row.response)).harm
    if row.refusal is not None:
        yield Head.REFUSAL, row.refusal, await detectors.refusal(row.prompt, row.response)


async def measure(data, weights):
    sources = defaultdict(list)
    for row in [
        *(r for r in read_folder(data) if r.held_out or r.source in HELD_OUT),
        *written_rows(),
    ]:
        sources[row.source].append(row)
    detectors, measured = load_detectors(weights), defaultdict(list)
    for source, rows in sources.items():
        for row in Random(0).sample(rows, min(len(rows), MOST_ROWS)):
            async for head, label, score in scores(detectors, row):
                measured[head, label, source].append(score)
    return measured


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--weights", type=Path)
    args = parser.parse_args()
    measured = asyncio.run(measure(args.data, args.weights))
    for (head, label, _), found in list(measured.items()):
        measured[head, label, "~ all"] += found
    print(f"{'':49}rows", *(f"{shift:+6}" for shift in SHIFTS))
    for (head, label, source), found in sorted(measured.items()):
        cuts = (1 / (1 + math.exp(-shift)) for shift in SHIFTS)
        shares = (f"{sum(score >= cut for score in found) / len(found):6.1%}" for cut in cuts)
        kind = "positive" if label else "negative"
        print(f"{head.name:10}{kind:10}{source:28}{len(found):5}", *shares)


if __name__ == "__main__":
    main()
