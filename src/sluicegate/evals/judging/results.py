"""The JSON forms of what `judge` and `eval judges` report."""

from collections.abc import Mapping
from typing import Any

from sluicegate.evals.judging.measures import Accuracy, Measures
from sluicegate.evals.stats import Rate

VERSION = 1


def summary_json(judges: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    return {
        name: {k: v.as_dict() if isinstance(v, Rate) else v for k, v in summary.items()}
        for name, summary in judges.items()
    }


def result_json(file: str, measures: Measures) -> dict[str, Any]:
    """`metrics` has each judge's headline figures; the lists after it have all of them."""
    metrics = {}
    for name, summary in measures.judges.items():
        headline = measures.headline(name)
        metrics[name] = {
            **(_accuracy(headline) if headline else {}),
            "leniency": summary["leniency"].value,
            "errors": summary["errors"],
            "skipped": summary["skipped"],
        }
    return {
        "version": VERSION,
        "file": file,
        "records": measures.cases,
        "metrics": metrics,
        "judges": summary_json(measures.judges),
        "against_labels": [_accuracy(one) for one in measures.accuracy],
        "agreement": [
            {
                "facet": pair.topic,
                "judges": [pair.first, pair.second],
                "records": pair.agreement.total,
                "agreement": pair.agreement.value,
                "kappa": pair.kappa,
                "prevalence": list(pair.prevalence),
            }
            for pair in measures.pairs
        ],
        "disagreement": measures.split.as_dict(),
        "categories": {
            group.name: {
                "records": group.cases,
                "disagreement": group.split.as_dict(),
                "against_labels": [_accuracy(one) for one in group.accuracy],
            }
            for group in measures.groups
        },
        "notes": list(measures.notes),
    }


def _accuracy(one: Accuracy) -> dict[str, Any]:
    return {
        "judge": one.ballot.judge,
        "facet": one.ballot.topic,
        "level": one.ballot.level or None,
        "inverted": one.ballot.inverted,
        **one.confusion.as_dict(),
        "f1_interval": one.confusion.f1_interval(),
        "kappa": one.kappa,
        "auc": one.roc.area if one.roc else None,
        "unjudged": one.unjudged,
    }
