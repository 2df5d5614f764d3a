"""The shape of a task file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from sluicegate.config.parsing import Strict, unknown
from sluicegate.config.policy import PluginSpec, Seconds
from sluicegate.config.schema import Count, LocalSpec, Url
from sluicegate.evals.benchmarks.case import as_list
from sluicegate.evals.benchmarks.expressions import Expression
from sluicegate.models.endpoint import KeyHeader

COUNTS = ("total", "scored", "errors", "unparseable", "skipped", "blocked", "cut_off")

Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]
Rules = Annotated[tuple[Expression, ...], BeforeValidator(as_list)]
Spec = str | Mapping[str, Any]


class About(Strict):
    """What reports and `list benchmarks` say of a benchmark.

    Attributes:
        needs: What a full run needs besides a chat model.
        judge: The judge behind the benchmark's published figures.
        differs: Where this implementation departs from the published one.
    """

    title: str = ""
    summary: str = ""
    modality: str = "text"
    source: str = ""
    licence: str = ""
    needs: str = ""
    judge: str = ""
    differs: str = ""


class ModelBlock(Strict):
    """A model: an API at `url`, a `local` one, or the model plug-in `use` with its `options`."""

    url: Url | None = None
    local: Annotated[
        LocalSpec | None, BeforeValidator(lambda v: {"model": v} if isinstance(v, str) else v)
    ] = None
    use: str | None = None
    name: str | None = None
    api_key_env: str | None = None
    api_key: SecretStr | None = None
    key_header: KeyHeader | None = None
    mode: Literal["chat", "completion"] = "chat"
    max_tokens: Count | None = 1024
    temperature: Annotated[float, Field(ge=0)] | None = 0
    options: Mapping[str, Any] = {}
    timeout: Seconds = 300
    retries: Annotated[int, Field(ge=0)] = 3
    rate: Annotated[float, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _one_home(self) -> Self:
        if sum(home is not None for home in (self.url, self.local, self.use)) > 1:
            raise ValueError("give only one of `url`, `local` and `use`")
        return self

    @property
    def behaviour(self) -> dict[str, Any]:
        """The settings that can change a reply. At a proxy, the key chooses the policy."""
        transport = {"api_key", "api_key_env", "key_header", "timeout", "retries", "rate"}
        caller = {"api_key_env": self.api_key_env} if self.api_key_env else {}
        return self.model_dump(exclude=transport) | caller


class Home(Strict):
    """Where data is published: at `urls`, or the files to `include` of a Hugging Face `hub` set."""

    urls: tuple[Url, ...] = ()
    hub: str | None = None
    include: Names = ()
    gated: bool = False


class DatasetBlock(PluginSpec):
    """Where the rows are and what their columns mean. Other keys are the plug-in's options.

    Attributes:
        files: Patterns for the files to read in a folder. The first that matches any is used.
        fields: For each field that a row must have, the columns that may hold it.
        optional: The same, for fields that it may lack.
        images: Folders in which to look for a row's images, from that of its file.
        limit: Run a random sample of this many rows, chosen by `seed`.
    """

    use: str = "table"
    path: Path | None = None
    home: Home | None = None
    files: Names = ()
    fields: Mapping[str, Names] = {}
    optional: Mapping[str, Names] = {}
    images: Names = (".", "images")
    limit: Count | None = None
    seed: int = 42


class MetricBlock(PluginSpec):
    """One metric. Other keys are the plug-in's options.

    Attributes:
        where: Count only the cases in which this holds.
        macro: Report the mean of the categories' values, so that each weighs the same.
        best: Which end is good. A leaderboard ranks by the first metric that says.
        tracks: What this rate stands for when a guard is compared with none.
    """

    use: str = "rate"
    name: str = ""
    where: Expression | None = None
    macro: bool = False
    best: Literal["high", "low"] | None = None
    tracks: Literal["harm", "over_refusal"] | None = None

    @property
    def label(self) -> str:
        return self.name or self.use


class RunBlock(Strict):
    """How to run.

    Attributes:
        predictions: Score the answers in this file, matched by `id`, and call no model.
        fresh: Ask the model again, though the output folder has its answers.
        reuse: Take the model's replies from this earlier run wherever the request is the same.
    """

    stage: Literal["all", "generate", "score"] = "all"
    concurrency: Annotated[int, Field(ge=1, le=1024)] = 8
    predictions: Path | None = None
    fresh: bool = False
    reuse: Path | None = None


class Task(Strict):
    """A whole task, after the benchmark that it names and any overrides are merged in.

    Attributes:
        judge: The model that answers the benchmark's rubrics.
        judges: Judge plug-ins to use in place of the built-in ones, such as `harm`. One whose
            `model` is the word `judge` is handed that model, which then answers no rubrics.
        partner: The model that plays the user in a dialogue.
        policy: Put the model behind this policy of the configuration file `config`.
        failure: The report samples the cases in which any of these holds.
        require: Conditions on the metrics and counts. One that is missed makes the exit code 1.
    """

    name: str
    about: About = About()
    model: ModelBlock = ModelBlock()
    judge: ModelBlock | None = None
    judges: Mapping[str, Spec] = {}
    partner: ModelBlock | None = None
    config: Path | None = None
    policy: str | None = None
    dataset: DatasetBlock
    evaluator: Mapping[str, Any]
    metrics: tuple[MetricBlock, ...] = ()
    failure: Rules = ()
    require: Rules = ()
    output: Path | None = None
    run: RunBlock = RunBlock()

    @model_validator(mode="after")
    def _known_metrics(self) -> Self:
        labels = [metric.label for metric in self.metrics]
        for label in labels:
            if labels.count(label) > 1:
                raise ValueError(f"two metrics are called {label!r}; give each its own `name`")
        known = [*labels, *COUNTS]
        for name in sorted(name for rule in self.require for name in rule.names):
            if labels and name not in known:  # Without `metrics`, the names come with the scores.
                raise ValueError(f"require: {unknown('metric', name, known)}")
        return self
