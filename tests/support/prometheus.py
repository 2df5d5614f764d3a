"""Reads what `/metrics` serves, directly or through a real Prometheus."""

import json
import math
from collections import defaultdict
from urllib.parse import urlencode
from urllib.request import urlopen

import yaml
from prometheus_client.parser import text_string_to_metric_families

from support.compose import ROOT
from support.programs import free_port

SHIPPED = ROOT / "deploy/prometheus"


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


class Prometheus:
    """A real Prometheus with the shipped configuration, scraping local ports at short intervals."""

    def __init__(self, folder, ports_by_job):
        config = yaml.safe_load((SHIPPED / "prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config["rule_files"] = [str(SHIPPED / name) for name in config["rule_files"]]
        for job in config["scrape_configs"]:
            del job["dns_sd_configs"]
            targets = [f"127.0.0.1:{port}" for port in ports_by_job[job["job_name"]]]
            job["static_configs"] = [{"targets": targets}]
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        self.arguments = (
            f"--config.file={folder / 'prometheus.yml'}",
            f"--storage.tsdb.path={folder / 'series'}",
            f"--web.listen-address={address}",
        )

    def query(self, expression):
        """The finite values of an instant query, which must be valid."""
        with urlopen(f"{self.url}/api/v1/query?{urlencode({'query': expression})}") as answer:
            values = [float(one["value"][1]) for one in json.load(answer)["data"]["result"]]
        return list(filter(math.isfinite, values))
