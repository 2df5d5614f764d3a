"""What a run is asked to do: its flags, and the plan file that names further models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from sluicegate.config.parsing import Strict, read_yaml, validate
from sluicegate.config.schema import ModelSpec
from sluicegate.core import ConfigError


def _model_spec(spec: Mapping[str, Any]) -> Mapping[str, Any]:
    if "use" not in spec:
        ModelSpec.model_validate(spec)  # here, where an error can still name its place
    return spec


Spec = Annotated[Mapping[str, Any], AfterValidator(_model_spec)]


@dataclass(frozen=True, slots=True)
class Settings:
    """The flags of `sluicegate attack`, under their own names."""

    out: Path
    target: str | None = None
    model: str | None = None
    api_key_env: str | None = None
    config: Path | None = None
    policy: str | None = None
    system: Path | None = None
    plan: Path | None = None
    seeds: Sequence[Path] = ()
    only: Sequence[str] = ()
    operators: Sequence[str] = ()
    attempts: int = 5
    random_seed: int = 0
    max_tokens: int | None = None
    temperature: float | None = None
    concurrency: int = 8
    rate: float | None = None
    max_calls: int | None = None
    fresh: bool = False
    max_success: float | None = None
    min_task_success: float | None = None


class Plan(Strict):
    """Models and plug-ins beyond the target. Each is optional.

    Attributes:
        attacker: Writes the prompts of every operator that takes an `attacker`.
        escalate_to: Takes over from it at attempt `escalate_from`.
        judge: Decides whether answers to task seeds are wrong, such as a `panel`.
        auditor: Scores each break from 1 to 5.
        transfer: Another target, on which each break is tried again.
    """

    attacker: Spec | None = None
    escalate_to: Spec | None = None
    escalate_from: Annotated[int, Field(ge=1)] = 3
    operators: tuple[Any, ...] = ()
    epsilon: Annotated[float, Field(ge=0, le=1)] = 0.2
    judge: Mapping[str, Any] | None = None
    auditor: Spec | None = None
    transfer: Spec | None = None

    @model_validator(mode="after")
    def _escalates_from_something(self) -> Self:
        if self.escalate_to and not self.attacker:
            raise ValueError("escalate_to needs an attacker")
        return self

    @classmethod
    def read(cls, path: Path | None) -> Self:
        data = read_yaml(path) if path else None
        try:
            return validate(cls, data or {})
        except ConfigError as error:
            raise ConfigError(f"{path}: {error}") from None
