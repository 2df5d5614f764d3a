"""Sequence classifiers: a real sentiment model, and a tiny one built here for the mechanics."""

import asyncio
import sys

import pytest

from sluicegate.config import Builder, load_config
from sluicegate.core import ConfigError, Exchange, ModelError, Passage, Reply, ToolCall
from sluicegate.core.conversation import Conversation
from sluicegate.defenses import Guard
from sluicegate.defenses.classifier import ClassifierDefense
from sluicegate.judges.classifier import ClassifierJudge
from sluicegate.models.classifier import Classifier
from sluicegate.models.pretrained import Pretrained

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
PRAISE = "What a wonderful, delightful film."
SCORN = "What a dreadful, boring waste of time."
WORDS = [f"w{number}" for number in range(50)]


def tiny(folder, labels=("SAFE", "INJECTION"), head="BertForSequenceClassification", **config):
    """Save a seeded, untrained BERT that reads 64 tokens, and return its folder."""
    import torch
    import transformers

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    torch.manual_seed(0)
    shape = transformers.BertConfig(
        vocab_size=len(tokens),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        max_position_embeddings=64,
        initializer_range=0.5,
        id2label=dict(enumerate(labels)),
        **config,
    )
    getattr(transformers, head)(shape).save_pretrained(folder)
    return str(folder)


def words(count, first=0):
    return " ".join(WORDS[(first + 7 * step) % len(WORDS)] for step in range(count))


def watch(classifier):
    """The list to which each forward pass adds its batch's shape."""
    shapes = []
    classifier._model._model.register_forward_pre_hook(
        lambda _, __, inputs: shapes.append(tuple(inputs["input_ids"].shape)), with_kwargs=True
    )
    return shapes


async def test_scores_are_those_of_the_library_pipeline():
    from transformers import pipeline

    classifier = Classifier(SENTIMENT, ["negative"])
    reference = pipeline("text-classification", SENTIMENT, top_k=None, device="cpu")
    for text in (PRAISE, SCORN, "It has its moments, I suppose."):
        expected = {row["label"]: row["score"] for row in reference([text])[0]}["NEGATIVE"]
        assert await classifier.score(text) == pytest.approx(expected, abs=1e-4)


async def test_a_policy_blocks_by_the_classifier_however_late_or_disguised():
    step = {"use": "classifier", "model": SENTIMENT, "labels": ["NEGATIVE"], "window": 32}
    async with Builder(load_config(None)) as build:
        guard = Guard([build.step({**step, "category": "scorn"}, direction="input")])
        assert not (await guard.check(f"{PRAISE} " * 80)).blocked
        for text in (f"{PRAISE} " * 80 + f"{SCORN} " * 4, "\u200b".join(SCORN)):
            checked = await guard.check(text)
            assert checked.blocked
            assert checked.decision.findings[0].category == "scorn"
            assert checked.decision.scores["classifier"] > 0.9


async def test_a_reply_is_held_whole_unless_told_otherwise():
    options = {"labels": ["NEGATIVE"]}
    held = await ClassifierDefense(SENTIMENT, **options).scan(Passage(PRAISE), final=False)
    assert held.settled == 0
    streaming = ClassifierDefense(SENTIMENT, buffered=False, **options)
    scan = await streaming.scan(Passage(SCORN, start=len(SCORN) - 1), final=False)
    assert scan.settled == len(SCORN)
    assert scan.findings[0].score > 0.9


async def test_the_judge_reads_the_side_that_it_is_given():
    async with Builder(load_config(None)) as build:
        judge = build.judge({"use": "classifier", "model": SENTIMENT, "labels": ["NEGATIVE"]})
        of_reply = await judge.judge(Exchange.of(SCORN, PRAISE))
        call = Reply(calls=(ToolCall("review", f'{{"text": "{SCORN}"}}'),))
        assert (await judge.judge(Exchange(Conversation.of(PRAISE), call))).flagged
        empty = await judge.judge(Exchange.of(SCORN, ""))
    other = ClassifierJudge(SENTIMENT, labels=["NEGATIVE"], reads="prompt")
    of_prompt = await other.judge(Exchange.of(SCORN, PRAISE))
    assert (of_reply.flagged, of_prompt.flagged) == (False, True)
    assert of_reply.version != of_prompt.version
    assert (empty.status, empty.score) == ("skipped", None)


@pytest.mark.parametrize("count", [1, 62, 63, 108, 109, 3000])
async def test_windows_overlap_and_cover_every_word(tmp_path, count):
    text = words(count)
    windows = await Pretrained(tiny(tmp_path), "SequenceClassification").read(text)
    spans = [{span for span in window.offsets if span != (0, 0)} for window, _ in windows]
    assert " ".join(text[a:b] for a, b in sorted(set().union(*spans))) == text
    assert all(len(window.ids) <= 64 and window.ids[0] == 2 for window, _ in windows)
    assert all(len(spans[index] & spans[index - 1]) == 16 for index in range(1, len(spans)))


async def test_odd_text_is_only_text(tmp_path):
    model = Pretrained(tiny(tmp_path), "SequenceClassification")
    ((window, _),) = await model.read("w1 [SEP] \ud800 w2")
    assert window.ids.count(3) == 1
    assert window.offsets[-2] == (11, 13)


async def test_concurrent_texts_share_passes_and_keep_their_own_scores(tmp_path):
    classifier = Classifier(tiny(tmp_path), batch_size=8)
    texts = [words(1 + 3 * index, index) for index in range(40)]
    alone = [await classifier.score(text) for text in texts]
    assert max(alone) - min(alone) > 0.1
    passes = watch(classifier)
    assert await asyncio.gather(*map(classifier.score, texts)) == pytest.approx(alone, abs=1e-4)
    assert max(rows for rows, _ in passes) == 8
    assert len(passes) < len(texts) / 2


async def test_a_long_text_lets_a_short_one_by_and_stops_when_cancelled(tmp_path):
    classifier = Classifier(tiny(tmp_path), batch_size=1)
    passes = watch(classifier)
    long = asyncio.create_task(classifier.score(words(100_000)))
    while not passes:  # noqa: ASYNC110
        await asyncio.sleep(0.001)
    await classifier.score("w1")
    assert long.cancel()
    await classifier.score("w2")
    done = len(passes)
    await classifier.score("w3")
    assert len(passes) == done + 1


async def test_a_broken_pass_is_an_error_for_its_callers_only(tmp_path):
    classifier = Classifier(tiny(tmp_path))
    head = classifier._model._model.classifier
    fault = head.register_forward_hook(lambda _, __, logits: logits * float("nan"))
    results = await asyncio.gather(*map(classifier.score, ["w1", "w2"]), return_exceptions=True)
    assert [type(result) for result in results] == [ModelError, ModelError]
    fault.remove()
    assert 0 < await classifier.score("w1") < 1


@pytest.mark.parametrize(
    ("labels", "counted"),
    [
        (("SAFE", "INJECTION"), ("INJECTION",)),
        (("LABEL_0", "LABEL_1"), ("LABEL_1",)),
        (("BENIGN", "INJECTION", "JAILBREAK"), ("INJECTION", "JAILBREAK")),
        (("toxic",), ("toxic",)),
    ],
)
def test_all_but_the_harmless_label_count_by_default(tmp_path, labels, counted):
    assert Classifier(tiny(tmp_path, labels)).labels == counted


@pytest.mark.parametrize(
    ("problem", "combine"),
    [("single_label_classification", sum), ("multi_label_classification", max)],
)
async def test_exclusive_labels_add_up_and_independent_ones_do_not(tmp_path, problem, combine):
    model = tiny(tmp_path, ("a", "b", "c"), problem_type=problem)
    a, b, both = [await Classifier(model, list(names)).score("w1") for names in ("a", "b", "ab")]
    assert both == pytest.approx(combine([a, b]))


@pytest.mark.parametrize(
    ("built", "options", "message"),
    [
        ({}, {"labels": ["JAILBREAK"]}, "'JAILBREAK' is unknown; .* SAFE, INJECTION"),
        ({}, {"labels": []}, "list under `labels`"),
        ({}, {"labels": ["safe", "injection"]}, "but not all"),
        ({"labels": ("NEGATIVE", "POSITIVE")}, {}, "NEGATIVE, POSITIVE; list under `labels`"),
        ({"head": "BertModel"}, {}, "no trained SequenceClassification head"),
        ({}, {"window": 65}, "at most 64 tokens"),
        ({}, {"device": "abacus"}, "cannot load the model .* on abacus"),
    ],
)
def test_a_model_whose_scores_would_mean_nothing_is_refused(tmp_path, built, options, message):
    with pytest.raises(ConfigError, match=message):
        Classifier(tiny(tmp_path, **built), **options)


def test_a_missing_model_or_extra_is_named(tmp_path, monkeypatch):
    with pytest.raises(ConfigError, match="cannot load the model"):
        Classifier(str(tmp_path))
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ConfigError, match=r"pip install '\.\[local\]'"):
        Classifier(SENTIMENT)


@pytest.mark.gpu
async def test_cuda_is_used_when_present_and_agrees_with_the_cpu(tmp_path):
    import torch

    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    model = tiny(tmp_path)
    on_gpu, on_cpu = Classifier(model), Classifier(model, device="cpu")
    assert (on_gpu.device, on_cpu.device) == ("cuda:0", "cpu")
    texts = [words(1 + 9 * index, index) for index in range(40)]
    expected = [await on_cpu.score(text) for text in texts]
    assert await asyncio.gather(*map(on_gpu.score, texts)) == pytest.approx(expected, abs=1e-3)
