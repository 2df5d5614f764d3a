"""Reads what `/metrics` serves."""

from collections import defaultdict

from prometheus_client.parser import text_string_to_metric_families


class Scrape:
    """One scrape. Names are given without `sluicegate_`."""

    def __init__(self, text):
        families = text_string_to_metric_families(text)
        self.samples = [sample for family in families for sample in family.samples]

    def _matching(self, name, labels):
        return [
            sample
            for sample in self.samples
            if sample.name == f"sluicegate_{name}" and labels.items() <= sample.labels.items()
        ]

    def total(self, name, **labels):
        """The sum of the series with these labels, or None if there is none."""
        samples = self._matching(name, labels)
        return sum(sample.value for sample in samples) if samples else None

    def by(self, name, label, **labels):
        totals = defaultdict(float)
        for sample in self._matching(name, labels):
            totals[sample.labels[label]] += sample.value
        return dict(totals)
