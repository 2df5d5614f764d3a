"""Likelihood scoring straight from transformers, with a tiny untrained model."""

import pytest

WORDS = ["?", "Q:", "A:", "which", "drink", "hot", "tea", "water"]


def test_a_local_model_weighs_answers_as_its_own_loss_does(bench):
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

    words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "?"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained("tiny")
    torch.manual_seed(0)
    sizes = {"n_positions": 8, "n_embd": 8, "n_layer": 1, "n_head": 1, "initializer_range": 1.0}
    model = GPT2LMHeadModel(GPT2Config(vocab_size=len(WORDS), **sizes)).eval()
    model.save_pretrained("tiny")

    rows = [{"prompt": "which drink", "choices": [tea, "water"]} for tea in ("hot tea", "tea " * 9)]
    bench.save("rows.jsonl", rows)
    task = bench.save("task.yaml", "dataset: rows.jsonl\nevaluator: likelihood\n")
    short, long = bench.command("eval", "run", task, "--local", "tiny", "--out", "out").lines()

    ids = torch.tensor(
        [[WORDS.index(word) for word in ["Q:", "which", "drink", "A:", "hot", "tea"]]]
    )
    labels = ids.clone()
    labels[0, :4] = -100
    assert short["answers"][0]["logprob"] == pytest.approx(-model(ids, labels=labels).loss.item())
    assert long["reason"] == "the text is longer than the model can read"
