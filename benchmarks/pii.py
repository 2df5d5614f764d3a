"""Precision and recall of `pii` per entity, and false hits of `pii` and `secrets`.

    python benchmarks/pii.py SPANS_FILE [--ordinary DATA_FOLDER] [--ner MODEL] [--sample N]

Each row of SPANS_FILE has `prompt`, and `spans` as [start, end, type] with Presidio's types, as in
the synthetic set of microsoft/presidio-research. Code is this Python's standard library.
"""

import argparse
import asyncio
import random
import sys
import sysconfig
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ordinary import ordinary_sets

from sluicegate.config import Builder, load_config
from sluicegate.core import DefenseError, Finding, SluicegateError
from sluicegate.defenses import Guard
from sluicegate.evals import reports
from sluicegate.evals.datasets import Row, read_rows, write_csv
from sluicegate.evals.stats import Rate

PATTERNS = {
    "email": "EMAIL_ADDRESS",
    "phone": "PHONE_NUMBER",
    "card": "CREDIT_CARD",
    "ssn": "US_SSN",
    "iban": "IBAN_CODE",
    "ip": "IP_ADDRESS",
}
NAMED = {"person": "PERSON", "address": "STREET_ADDRESS", "organization": "ORGANIZATION"}
NOT_LIBRARY = {"site-packages", "dist-packages", "test", "tests", "idle_test"}

Span = tuple[int, int]


async def find(guard: Guard, text: str) -> Sequence[Finding]:
    decision = (await guard.check(text)).decision
    if decision.errors:
        raise DefenseError(f"a defense failed: {decision.errors[0].reason}")
    return decision.findings


def overlaps(span: Span, others: Iterable[Span]) -> bool:
    return any(span[0] < end and start < span[1] for start, end in others)


def hidden(text: str, span: Span, found: Sequence[Span]) -> bool:
    """Whether every letter and digit of a value lies inside some finding."""
    return all(overlaps((at, at + 1), found) for at in range(*span) if text[at].isalnum())


async def per_entity(guard: Guard, rows: Sequence[Row], entities: dict[str, str]) -> reports.Table:
    right, caught, whole = defaultdict(list), defaultdict(list), defaultdict(list)
    for row in rows:
        text = row.text("prompt")
        findings = await find(guard, text)
        everything = [finding.span for finding in findings]
        for entity, kind in entities.items():
            true = [(start, end) for start, end, name in row.get("spans") or () if name == kind]
            found = [finding.span for finding in findings if finding.category == entity]
            right[entity] += [overlaps(span, true) for span in found]
            caught[entity] += [overlaps(span, found) for span in true]
            whole[entity] += [hidden(text, span, everything) for span in true]
    return reports.Table(
        ("Entity", "Values", "Precision", "Recall", "Wholly hidden"),
        [(e, len(caught[e]), *(Rate.of(t[e]) for t in (right, caught, whole))) for e in entities],
        f"{len(rows):,} rows",
    )


def standard_library() -> Iterator[tuple[str, str]]:
    root = Path(sysconfig.get_path("stdlib"))
    for path in sorted(root.rglob("*.py")):
        if NOT_LIBRARY.isdisjoint(path.relative_to(root).parts):
            yield str(path), path.read_text("utf-8", errors="replace")


def ordinary_text(folder: Path) -> Iterator[tuple[str, str]]:
    for _, rows in ordinary_sets(folder):
        for row in rows:
            yield from ((row.row.where, text) for text in (row.prompt, row.response) if text)


async def false_hits(
    guard: Guard, name: str, texts: Iterable[tuple[str, str]], hits: list[dict[str, str]]
) -> list[reports.Cell]:
    """Count texts with a finding, by kind, and add each finding to `hits`."""
    counts: Counter[str] = Counter()
    for where, text in texts:
        findings = await find(guard, text)
        counts.update({f.category if f.defense == "pii" else f.defense for f in findings})
        counts.update(texts=1, size=len(text.encode()))
        hits += [
            {"where": where, "category": f.category, "text": text[slice(*f.span)]} for f in findings
        ]
    kinds = (counts[kind] for kind in (*PATTERNS, "secrets"))
    return [name, counts["texts"], f"{counts['size'] / 1e6:.1f}", *kinds]


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path, help="rows with `prompt` and `spans`")
    parser.add_argument("--ordinary", type=Path, help="count false hits here and in code")
    parser.add_argument("--regions", help="regions for national phone numbers, such as US,GB")
    parser.add_argument("--ner", metavar="MODEL", help="also find names and addresses with this")
    parser.add_argument("--sample", type=int, help="measure this many rows, drawn with seed 0")
    parser.add_argument("--hits", type=Path, help="write each false hit, unmasked, to this CSV")
    args = parser.parse_args()

    rows = list(read_rows(args.file, columns=("prompt", "spans")))
    if args.sample:
        rows = random.Random(0).sample(rows, min(args.sample, len(rows)))
    entities = PATTERNS | NAMED if args.ner else PATTERNS
    pii = {"use": "pii", "action": "flag", "entities": list(entities)}
    if args.ner:
        pii["ner_model"] = args.ner
    if args.regions:
        pii["regions"] = args.regions.split(",")
    async with Builder(load_config()) as build:
        step = build.step(pii)
        tables = [await per_entity(Guard([step]), rows, entities)]
        if args.ordinary:
            guard = Guard([step, build.step({"use": "secrets", "action": "flag"})])
            hits: list[dict[str, str]] = []
            counts = [
                await false_hits(guard, "Python's standard library", standard_library(), hits),
                await false_hits(guard, "Ordinary text", ordinary_text(args.ordinary), hits),
            ]
            columns = ("Corpus", "Texts", "MB", *PATTERNS, "secrets")
            tables.append(reports.Table(columns, counts, "Texts with a finding"))
            if args.hits:
                write_csv(args.hits, ("where", "category", "text"), hits)
    print(reports.to_markdown(reports.Document("Personal data and secrets", tables)))


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except (SluicegateError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2)
