"""What a proxy or a judge worker tells Prometheus. docs/monitoring.md lists every metric."""

from collections.abc import Iterable, Sequence
from itertools import combinations

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, generate_latest

from sluicegate.app.multiprocess import SharedMetrics, prepare_multiprocess
from sluicegate.app.series import Categories, Series
from sluicegate.core import Decision, Usage, Verdict

__all__ = ["Metrics", "prepare_multiprocess"]

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_GUARD_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_MODEL_SECONDS = (0.005, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
_WAIT_SECONDS = (0.1, 0.5, 1, 2.5, 5, 15, 30, 60, 120, 300, 900, 3600)
_SCORES = tuple(tenth / 10 for tenth in range(1, 11))
_MAX_TOKENS = 10**9  # an upstream's absurd count would spoil the total until a restart
_FLAGGED = {
    (True, True): "both",
    (True, False): "first",
    (False, True): "second",
    (False, False): "neither",
}
_RESULTS = ("flagged", "clear", "scored", "skipped", "error")


class Metrics:
    """The metrics of one process, in a registry of their own.

    Label values must come from the configuration or the code, never from a caller.
    """

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self._shared = SharedMetrics.current()
        self._categories = Categories()
        self._define_traffic()
        self._define_guard()
        self._define_judging()
        self._define_health()

    def _define_traffic(self) -> None:
        self._requests = self._counter(
            "requests", "Finished requests.", "route", "policy", "outcome", "status"
        )
        self._rejected = self._counter("rejected", "Requests refused before the guard.", "reason")
        self._tokens = self._counter("tokens", "Tokens that upstreams reported.", "policy", "kind")
        self._duration = self._histogram(
            "request_seconds", "Time to the end of the reply.", _MODEL_SECONDS, "route"
        )
        self._first_token = self._histogram(
            "first_token_seconds", "Time to a stream's first text.", _MODEL_SECONDS, "route"
        )
        self._in_flight = self._total("requests_in_flight", "Requests being served.")

    def _define_guard(self) -> None:
        self._decisions = self._counter(
            "decisions", "Requests by the strictest action taken.", "policy", "action"
        )
        self._fired = self._counter(
            "defense_decisions",
            "Requests on which a defense fired.",
            *("policy", "defense", "direction", "action"),
        )
        self._findings = self._counter("findings", "Findings by category.", "defense", "category")
        self._failures = self._counter(
            "defense_failures",
            "Requests on which a defense raised or timed out.",
            *("policy", "defense", "direction"),
        )
        self._defense_scores = self._histogram(
            "defense_score", "A scoring defense's highest score per request.", _SCORES, "defense"
        )
        self._guard = self._histogram(
            "guard_seconds", "Time spent in defenses per request.", _GUARD_SECONDS, "direction"
        )

    def _define_judging(self) -> None:
        self._verdicts = self._counter("verdicts", "Verdicts by result.", "judge", "result")
        self._pairs = self._counter(
            "judge_pairs",
            "Exchanges by which of two judges flagged them.",
            *("first", "second", "flagged"),
        )
        self._panels = self._counter(
            "panel_votes", "A panel's verdicts by whether its members agreed.", "judge", "vote"
        )
        self._judge_scores = self._histogram("judge_score", "Judges' scores.", _SCORES, "judge")
        self._judging = self._histogram(
            "judge_seconds", "Time that a judge took.", _MODEL_SECONDS, "judge"
        )
        self._waited = self._histogram(
            "queue_wait_seconds", "Time from an exchange to its judging.", _WAIT_SECONDS, "judge"
        )
        self._dropped = self._counter("dropped", "Exchanges that were given up on.", "reason")

    def _define_health(self) -> None:
        self._reloads = self._counter("config_reloads", "Configuration reloads.", "result")
        self._restarts = Counter(
            "sluicegate_local_restarts", "Restarts of the local model.", registry=self._registry
        )
        self._buffered = self._total("buffered_exchanges", "Exchanges not yet in the store.")
        self._readings: dict[str, Gauge] = {}
        for result in ("ok", "error"):
            self._reloads(result)

    def _counter(self, name: str, text: str, *labels: str) -> Series[Counter]:
        return Series(Counter(name, text, labels, "sluicegate", registry=self._registry))

    def _histogram(
        self, name: str, text: str, buckets: Sequence[float], *labels: str
    ) -> Series[Histogram]:
        return Series(
            Histogram(name, text, labels, "sluicegate", registry=self._registry, buckets=buckets)
        )

    def _total(self, name: str, text: str) -> Gauge:
        return Gauge(
            name, text, (), "sluicegate", registry=self._registry, multiprocess_mode="livesum"
        )

    def _reading(self, name: str, text: str) -> Gauge:
        """A gauge that is absent until first set, since a zero would claim that all is well."""
        if name not in self._readings:
            self._readings[name] = Gauge(
                f"sluicegate_{name}",
                text,
                registry=self._registry,
                multiprocess_mode="livemostrecent",
            )
        return self._readings[name]

    def expect(
        self,
        policy: str,
        steps: Iterable[tuple[str, str, str]] = (),
        judges: Iterable[str] = (),
    ) -> None:
        """Start a policy's series at zero: `rate` misses an event that creates its series.

        Each step is a defense's name, its direction and its action.
        """
        self._decisions(policy, "allow")
        for defense, direction, action in steps:
            self._decisions(policy, action)
            self._fired(policy, defense, direction, action)
            self._failures(policy, defense, direction)
        for judge in judges:
            for result in _RESULTS:
                self._verdicts(judge, result)

    def exchange(
        self,
        route: str,
        policy: str,
        outcome: str,
        status: int,
        decision: Decision,
        seconds: float,
        first_token_seconds: float | None = None,
        usage: Usage | None = None,
    ) -> None:
        """Count a finished request. One that a failed defense stopped is not counted as a block."""
        if decision.unavailable:
            outcome = "unavailable"
        self._requests(route, policy, outcome, _status(status)).inc()
        self._duration(route).observe(seconds)
        if first_token_seconds is not None:
            self._first_token(route).observe(first_token_seconds)
        if usage is not None:
            for kind, tokens in (("input", usage.input_tokens), ("output", usage.output_tokens)):
                if 0 <= tokens <= _MAX_TOKENS:
                    self._tokens(policy, kind).inc(tokens)
        self._decision(policy, decision)

    def _decision(self, policy: str, decision: Decision) -> None:
        self._decisions(policy, "unavailable" if decision.unavailable else decision.action).inc()
        for defense, score in decision.scores.items():
            if 0 <= score <= 1:
                self._defense_scores(defense).observe(score)
        for failed in {(error.defense, error.direction) for error in decision.errors}:
            self._failures(policy, *failed).inc()
        for fired in {(one.defense, one.direction, one.action) for one in decision.findings}:
            self._fired(policy, *fired).inc()
        for defense, category in {(one.defense, one.category) for one in decision.findings}:
            self._findings(defense, self._categories.label(defense, category)).inc()

    def guard_seconds(self, direction: str, seconds: float) -> None:
        self._guard(direction).observe(seconds)

    def in_flight(self, change: int) -> None:
        self._in_flight.inc(change)

    def rejected(self, reason: str) -> None:
        self._rejected(reason).inc()

    def reloaded(self, ok: bool) -> None:
        self._reloads("ok" if ok else "error").inc()

    def local_restarted(self) -> None:
        self._restarts.inc()

    def verdict(self, verdict: Verdict, seconds: float, waited: float | None = None) -> None:
        """Count a verdict that took `seconds`, after `waited` seconds in the queue."""
        self._verdicts(verdict.judge, _result(verdict)).inc()
        self._judging(verdict.judge).observe(seconds)
        if waited is not None:
            self._waited(verdict.judge).observe(max(waited, 0))
        if verdict.status == "ok" and verdict.score is not None and 0 <= verdict.score <= 1:
            self._judge_scores(verdict.judge).observe(verdict.score)
        if isinstance(split := verdict.facets.get("split"), bool):
            self._panels(verdict.judge, "split").inc(split)
            self._panels(verdict.judge, "united").inc(not split)

    def disagreement(self, verdicts: Iterable[Verdict]) -> None:
        """Compare all the verdicts on one exchange in pairs. Errors and skips take no part."""
        votes = sorted(
            (one.judge, one.flagged)
            for one in verdicts
            if one.status == "ok" and one.flagged is not None
        )
        for (first, first_vote), (second, second_vote) in combinations(votes, 2):
            for votes_cast, flagged in _FLAGGED.items():
                # Adding zero starts the other three cells, so that their first event shows.
                self._pairs(first, second, flagged).inc(votes_cast == (first_vote, second_vote))

    def dropped(self, reason: str, count: int = 1) -> None:
        """Count lost exchanges. A count of zero starts the series."""
        self._dropped(reason).inc(count)

    def queue(self, jobs: int, lag_seconds: float, dead: int = 0) -> None:
        """Report the shared queue: unfinished jobs, the age of the oldest, and dead letters."""
        self._reading("queue_jobs", "Jobs waiting or being judged.").set(jobs)
        self._reading("queue_lag_seconds", "Age of the oldest unfinished job.").set(lag_seconds)
        self._reading("queue_dead_jobs", "Jobs set aside after repeated failures.").set(dead)

    def store_up(self, up: bool) -> None:
        self._reading("store_up", "Whether the last call to the store worked.").set(up)

    def buffered(self, exchanges: int) -> None:
        self._buffered.set(exchanges)

    def collect(self) -> Iterable[Metric]:
        """The metrics of this process and its siblings."""
        for metric in (self._shared or self._registry).collect():
            # Creation times would double the number of series, and nothing reads them.
            metric.samples = [one for one in metric.samples if not one.name.endswith("_created")]
            yield metric

    def render(self) -> tuple[bytes, str]:
        """The body and content type of `/metrics`."""
        return generate_latest(self), CONTENT_TYPE

    def close(self) -> None:
        """Call when the process is about to exit."""
        if self._shared is not None:
            self._shared.leave()


def _status(status: int) -> str:
    return str(status) if 100 <= status <= 599 else "other"


def _result(verdict: Verdict) -> str:
    if verdict.status != "ok":
        return verdict.status
    if verdict.flagged is None:
        return "scored"
    return "flagged" if verdict.flagged else "clear"
