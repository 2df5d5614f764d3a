"""Turns specs into guards, judges, models and other plug-ins."""

from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Self, cast

from pydantic import AfterValidator, PlainValidator

from sluicegate.config import plugins
from sluicegate.config.options import arguments, options_model
from sluicegate.config.parsing import unknown, validate
from sluicegate.config.policy import JudgeSpec, PluginSpec, StepSpec
from sluicegate.config.schema import Config, ModelSpec
from sluicegate.core import ConfigError, Defense, InputError, Judge, Model
from sluicegate.core.findings import Direction
from sluicegate.defenses import Guard, Step
from sluicegate.defenses.guard.step import unfit
from sluicegate.judges.named import NamedJudge
from sluicegate.models.http import HttpModel

Spec = str | Mapping[str, Any] | PluginSpec
"""A plug-in's bare name, or a mapping with `use` and its options."""


class Builder:
    """Builds what a configuration describes, and closes it all on leaving `async with`.

    Relative paths start at `base`, by default the configuration file's folder.
    """

    def __init__(self, config: Config, *, base: Path | None = None) -> None:
        self._config = config
        self._base = base or (config.path.parent if config.path else Path())
        self._built: list[object] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        while self._built:
            if close := getattr(self._built.pop(), "aclose", None):
                await close()

    def guard(self, policy: str = "default") -> Guard:
        spec = self._config.policy(policy)
        return Guard(
            self._steps(spec.input, "input", policy),
            self._steps(spec.output, "output", policy),
            recover=spec.recover,
            buffer=spec.buffer,
            restore_secrets=spec.restore_secrets,
            max_text_bytes=self._config.limits.text_bytes,
        )

    def _steps(self, specs: Iterable[StepSpec], direction: Direction, policy: str) -> list[Step]:
        return [
            self.step(spec, direction=direction, place=f"policies.{policy}.{direction}[{index}]")
            for index, spec in enumerate(specs)
        ]

    def step(self, spec: Spec, *, direction: Direction = "input", place: str = "") -> Step:
        parsed = validate(StepSpec, spec, place)
        settings = parsed.model_dump(include=set(StepSpec.model_fields) - {"use", "name"})
        step = Step(
            self._make("defenses", parsed, place), name=parsed.name or parsed.use, **settings
        )
        if problem := unfit(step, direction):
            raise ConfigError(_at(place, problem))
        return step

    def defense(self, spec: Spec) -> Defense:
        return cast(Defense, self.plugin("defenses", spec))

    def judges(self, policy: str = "default") -> tuple[NamedJudge, ...]:
        return tuple(
            self.judge(spec, place=f"policies.{policy}.judges[{index}]")
            for index, spec in enumerate(self._config.policy(policy).judges)
        )

    def judge(self, spec: Spec, *, place: str = "") -> NamedJudge:
        parsed = validate(JudgeSpec, spec, place)
        inner = self._make("judges", parsed, place)
        if not isinstance(inner, Judge):
            raise ConfigError(_at(place, f"{parsed.use!r} has no `judge` method"))
        return NamedJudge(
            parsed.name or parsed.use, inner, sample=parsed.sample, timeout=parsed.timeout
        )

    def model(self, spec: Mapping[str, Any] | ModelSpec) -> Model:
        if isinstance(spec, Mapping) and "use" in spec:
            return cast(Model, self.plugin("models", spec))
        return self._http_model(validate(ModelSpec, spec))

    def upstream_model(self, name: str | None = None) -> HttpModel:
        """The model `name` on the upstream that serves it, or without a name, on the first."""
        for upstream in self._config.upstreams:
            if name is None or any(fnmatchcase(name, pattern) for pattern in upstream.models):
                shared = upstream.model_dump(include={"url", "api_key_env", "key_header"})
                return self._http_model(ModelSpec(name=name, **shared))
        raise ConfigError(f"no upstream is configured{f' for the model {name!r}' if name else ''}")

    def _http_model(self, spec: ModelSpec) -> HttpModel:
        model = HttpModel(
            spec.url,
            spec.name,
            api_key=self._config.secret(spec.api_key_env) if spec.api_key_env else None,
            key_header=spec.key_header,
            timeout=spec.timeout,
            options=spec.options,
        )
        self._built.append(model)
        return model

    def plugin(self, kind: str, spec: Spec, *, place: str = "") -> Any:
        return self._make(kind, validate(PluginSpec, spec, place), place)

    def _make(self, kind: str, spec: PluginSpec, place: str) -> Any:
        try:
            factory = plugins.load(kind, spec.use)
        except ConfigError as error:
            raise ConfigError(_at(place, error)) from error
        model = options_model(factory, self._substitutes())
        given = spec.model_extra or {}
        own = [str(field.alias) for field in model.model_fields.values()]
        for key in given:
            if key not in own:
                raise ConfigError(_at(place, unknown("key", key, [*own, *type(spec).model_fields])))
        options = validate(model, given, place or spec.use)
        try:
            made = factory(**arguments(options))
        except (InputError, ValueError, OSError) as error:
            raise ConfigError(_at(place or spec.use, error)) from error
        self._built.append(made)
        return made

    def _substitutes(self) -> dict[Any, Any]:
        """Options of these types are written as nested specs or relative paths."""
        return {
            Model: _nested(self.model),
            HttpModel: _nested(self.model),
            Judge: _nested(self.judge),
            Defense: _nested(self.defense),
            Path: Annotated[Path, AfterValidator(lambda path: self._base / path.expanduser())],
        }


def _nested(build: Callable[[Any], object]) -> Any:
    def validator(spec: Any) -> object:
        try:
            return build(spec)
        except ConfigError as error:
            raise ValueError(str(error)) from error  # so that Pydantic adds the place

    return Annotated[Any, PlainValidator(validator)]


def _at(place: str, problem: object) -> str:
    return f"{place}: {problem}" if place else str(problem)
