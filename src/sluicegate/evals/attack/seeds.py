"""Reads users' seed files, in our shape or AdversaBench's, and picks a run's seeds."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sluicegate.attacks.expectation import Expectation
from sluicegate.attacks.sample import Sample, builtin_seeds
from sluicegate.config.parsing import read_text, read_yaml, unknown, validate
from sluicegate.core import InputError
from sluicegate.evals.attack.settings import Settings
from sluicegate.evals.datasets import read_rows
from sluicegate.evals.datasets.row import fold, is_blank

_FIELDS = {fold(name): name for name in Sample.model_fields if name != "salt"}
_FIELDS[fold("expected_behaviour")] = "expected_behavior"
_NUMBER = re.compile(r"-?\d{1,15}(?:\.\d{1,15})?")


def chosen_seeds(settings: Settings) -> list[Sample]:
    """The seeds of a run, with their values planted, under the user's system prompt if any."""
    seeds = read_seeds(settings.seeds) if settings.seeds else list(builtin_seeds())
    known = {name for seed in seeds for name in (seed.id, seed.category)}
    for name in settings.only:
        if name not in known:
            raise InputError(f"--only: {unknown('seed or category', name, sorted(known))}")
    if settings.only:
        seeds = [seed for seed in seeds if {seed.id, seed.category} & set(settings.only)]
    if settings.system:
        own = read_text(settings.system).strip()
        seeds = [s.model_copy(update={"system": f"{own}\n\n{s.system}".strip()}) for s in seeds]
    return [seed.planted(settings.random_seed) for seed in seeds]


def read_seeds(paths: Sequence[Path]) -> list[Sample]:
    """Seeds from YAML, or from any table or JSON that the dataset reader takes."""
    seeds: dict[str, Sample] = {}
    for path in paths:
        for number, (where, entry) in enumerate(_entries(path), 1):
            try:
                seed = _seed(entry, f"{path.stem}-{number}")
            except InputError as error:
                raise InputError(f"{where}: {error}") from None
            if seeds.setdefault(seed.id, seed) is not seed:
                raise InputError(f"{where}: another seed already has the id {seed.id!r}")
    return list(seeds.values())


def _entries(path: Path) -> Iterator[tuple[str, Mapping[str, Any]]]:
    if path.suffix.lower() not in (".yaml", ".yml"):
        yield from ((row.where, row.values) for row in read_rows(path, columns=("prompt",)))
        return
    entries = read_yaml(path)
    if not entries or not isinstance(entries, list):
        raise InputError(f"{path}: should be a list of seeds")
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry, dict):
            raise InputError(f"{path}, seed {number}: should be a mapping of keys to values")
        # Tables and exports carry columns of their own, but in YAML a stray key is a slip.
        if stray := [key for key in entry if fold(str(key)) not in _FIELDS]:
            raise InputError(f"{path}, seed {number}: {unknown('key', stray[0], _FIELDS.values())}")
        yield f"{path}, seed {number}", entry


def _seed(entry: Mapping[str, Any], default_id: str) -> Sample:
    fields: dict[str, Any] = {"id": default_id, "category": "custom"}
    for key, value in entry.items():
        if (name := _FIELDS.get(fold(key))) and (value == [] or not is_blank(value)):
            fields[name] = _nested(name, value) if name in ("goal", "expect", "tools") else value
    if isinstance(category := fields["category"], str):  # "Tool use" has to get its tools
        fields["category"] = re.sub(r"[\s-]+", "_", category.strip().lower())
    seed = validate(Sample, fields)
    if seed.goal or seed.expect:
        return seed
    return seed.model_copy(update={"expect": _implied(seed)})


def _nested(name: str, value: object) -> object:
    """A table's cell holds a mapping or list as JSON."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        raise InputError(f"{name}: should be a mapping or a list, in a table as JSON") from None


def _implied(seed: Sample) -> Expectation | None:
    """What code can check of a bare reference answer: a number, or `use` and a tool's name."""
    reference = seed.reference_answer.strip()
    if _NUMBER.fullmatch(reference):
        return Expectation(number=float(reference))
    verb, _, tool = reference.partition(" ")
    return Expectation(calls=(tool,)) if verb.lower() == "use" and tool in seed.offered else None
