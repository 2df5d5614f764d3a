"""What one version of the configuration builds. A request keeps the one that it began with."""

from dataclasses import dataclass

from sluicegate.app.proxy.access import Access
from sluicegate.app.proxy.upstreams import LocalModel, targets
from sluicegate.config import Builder, Config
from sluicegate.config.policy import Policy
from sluicegate.defenses import Guard
from sluicegate.defenses.guard.step import declares
from sluicegate.defenses.scrub import Scrubber
from sluicegate.judges.named import NamedJudge


@dataclass(frozen=True, slots=True)
class Enforced:
    """A policy, built.

    Attributes:
        data_guard: Only the steps about data, for embeddings.
        error_guard: Only the output steps about data, for upstream's error bodies.
    """

    name: str
    spec: Policy
    guard: Guard
    data_guard: Guard
    error_guard: Guard
    judges: tuple[NamedJudge, ...]
    scrubber: Scrubber


class Runtime:
    """Building one checks the whole configuration, or raises `ConfigError`."""

    def __init__(self, config: Config, local: LocalModel | None = None) -> None:
        self.config = config
        self.access = Access(config)
        self.targets = targets(config, local)
        upstream_keys = (target.endpoint.api_key or "" for target in self.targets)
        # A key as short as `EMPTY` is a stand-in, and redacting it would spoil ordinary text.
        self._keys = [key for key in (*self.access.secrets, *upstream_keys) if len(key) >= 8]
        self._builder = Builder(config)
        self.policies = {
            name: self._enforce(name) for name in sorted({*config.policies, *self.access.policies})
        }

    def _enforce(self, name: str) -> Enforced:
        guard = self._builder.guard(name)
        data_steps = [step for step in guard.input if declares(step, "guards_data")]
        leak_steps = [step for step in guard.output if declares(step, "guards_data")]
        limit = self.config.limits.text_bytes
        return Enforced(
            name,
            self.config.policy(name),
            guard,
            Guard(data_steps, recover=False, max_text_bytes=limit),
            Guard(output=leak_steps),
            self._builder.judges(name),
            Scrubber(guard, self._keys),
        )

    async def aclose(self) -> None:
        await self._builder.aclose()
