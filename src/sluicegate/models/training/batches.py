"""Draws examples on every core, and packs them into padded batches of tokens."""

import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

import numpy as np

from sluicegate.models.detectors.heads import TOPICS, Floats, Head, Integers
from sluicegate.models.detectors.vocabulary import PAD, Vocabulary
from sluicegate.models.detectors.windows import REQUEST, WINDOW, frame
from sluicegate.models.training.examples import Example, Examples
from sluicegate.models.training.phrases import Phrases
from sluicegate.models.training.records import Pools

_SHARD = 40_000  # fixed, so that the examples do not depend on the number of cores
_LONGEST = WINDOW + 48


@dataclass(frozen=True, slots=True)
class Tokenized:
    """An example as the networks see it.

    Attributes:
        framed: The encoder's tokens.
        body: The gate's tokens: the text without its request.
        sentences: The sentence that each token of `body` is in.
    """

    example: Example
    framed: Integers
    body: Integers
    sentences: Integers


@dataclass(frozen=True, slots=True)
class Batch:
    """Examples of about one length, padded, a row each.

    Attributes:
        labels: For each `Head` 0, 1, or -1 where unknown.
        topics: An index of `TOPICS`, or -1.
    """

    items: Sequence[Tokenized]
    framed: Integers
    body: Integers
    sentences: Integers
    labels: Integers
    topics: Integers
    doubts: Floats


def draw(pools: Pools, base: Path, *, count: int, seed: int) -> list[Tokenized]:
    """At least `count` fresh examples."""
    shards = -(-count // _SHARD)
    work = partial(_shard, pools, base, -(-count // shards))
    seeds = [f"{seed} {shard}" for shard in range(shards)]
    if shards == 1:
        return work(seeds[0])
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as executor:
        return [item for items in executor.map(work, seeds) for item in items]


def pack(items: Sequence[Tokenized], rows: int) -> list[Batch]:
    """Group by rough length, which wastes little padding and still mixes kinds of example."""
    random = Random(0)
    ordered = sorted(items, key=lambda item: len(item.framed) * random.uniform(0.9, 1.1))
    return [_batch(ordered[start : start + rows]) for start in range(0, len(ordered), rows)]


def _shard(pools: Pools, base: Path, count: int, seed: str) -> list[Tokenized]:
    random, vocabulary = Random(seed), Vocabulary(base)
    examples = Examples(pools, Phrases(), random)
    drawn: list[Tokenized] = []
    while len(drawn) < count:
        example = examples.draw()
        body = vocabulary.tokens(example.text)
        # Cutting a text that came out too long could cut off the reason for its label.
        if not 0 < len(body) <= _LONGEST:
            continue
        request = None if example.request is None else vocabulary.tokens(example.request)
        if request is not None:
            request = request[:REQUEST] if random.random() < 0.5 else request[-REQUEST:]
        sentences = np.searchsorted(vocabulary.sentence_ends(body), range(len(body)), side="right")
        drawn.append(Tokenized(example, frame(body, request), body, sentences))
    return drawn


def _batch(items: Sequence[Tokenized]) -> Batch:
    examples = [item.example for item in items]
    topics = {topic: index for index, topic in enumerate[str](TOPICS)}
    return Batch(
        items,
        _pad([item.framed for item in items], PAD),
        _pad([item.body for item in items], PAD),
        _pad([item.sentences for item in items], 0),
        np.array([[e.labels.get(head, -1) for head in Head] for e in examples], dtype=np.int8),
        np.array([topics.get(example.topic, -1) for example in examples]),
        np.array([example.doubt for example in examples], dtype=np.float32),
    )


def _pad(rows: Sequence[Integers], filler: int) -> Integers:
    width = -(-max(map(len, rows)) // 4) * 4
    padded = np.full((len(rows), width), filler, dtype=np.int32)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded
