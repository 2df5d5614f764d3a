"""The rows that are measured in CPU time, which a busy machine hardly disturbs."""

from collections.abc import Callable
from functools import partial

from rig import texts
from rig.callers import call_all, request
from rig.field import Field, Name, Row, cpu_of
from rig.servers import Server

_CALLERS = 64
_CHUNKS = 100
_AGENTS = 40


async def _per_request(field: Field, names: list[Name]) -> dict[str, float]:
    async def measure(name: Name, server: Server) -> float:
        count = field.scaled({"litellm": 256, "default": 1024}.get(name, 4096))
        return await cpu_of(server, field.prompts(count), _CALLERS) * 1e3

    return await field.interleaved(names, measure)


async def _check_nothing_was_shed(server: Server, judges: int) -> None:
    """Dropping records or verdicts would make a request look cheaper than it is."""
    requests = await server.metric("requests_total")
    verdicts = await server.metric("verdicts_total")
    if await server.metric("dropped_total") or verdicts != judges * requests:
        raise RuntimeError(f"work was shed: {verdicts:.0f} verdicts for {requests:.0f} requests")


async def request_row(field: Field) -> list[Row]:
    ms = await _per_request(field, ["sluicegate", "bare", "litellm"])
    await _check_nothing_was_shed(await field.server("sluicegate"), judges=0)
    ratio = ms["litellm"] / ms["sluicegate"]
    return [Row("CPU per 1 KB request, LiteLLM ÷ ours", ratio, "×", "at least", 10, _in("ms", ms))]


async def default_row(field: Field) -> list[Row]:
    ms = await _per_request(field, ["default", "litellm"])
    await _check_nothing_was_shed(await field.server("default"), judges=2)
    ratio = ms["litellm"] / ms["default"]
    # A request that a detector blocks by mistake skips the model, and so costs less.
    server = await field.server("default")
    blocked = await server.metric("requests_total", outcome="blocked")
    figures = _in("ms", ms) | {"% blocked": 100 * blocked / await server.metric("requests_total")}
    return [Row("Full default policy, LiteLLM ÷ ours", ratio, "×", "at least", 2, figures)]


async def chunk_row(field: Field) -> list[Row]:
    """64 streams, a chunk every 25 ms. What a stream of one chunk costs is subtracted."""
    chunks = field.scaled(_CHUNKS)

    async def measure(_: Name, server: Server) -> float:
        short, long = [
            await cpu_of(
                server, field.prompts(_CALLERS, "paced-25", stream=True, max_tokens=words), _CALLERS
            )
            for words in (1, 1 + chunks)
        ]
        return (long - short) / chunks * 1e6

    us = await field.interleaved(["sluicegate", "bare", "litellm"], measure)
    ratio = us["litellm"] / us["sluicegate"]
    return [Row("CPU per paced chunk, LiteLLM ÷ ours", ratio, "×", "at least", 5, _in("µs", us))]


async def agent_row(field: Field) -> list[Row]:
    """Each agent has a history of its own. Turn 49 is sent first, as it would have been."""

    async def measure(_: Name, server: Server) -> float:
        agents = [texts.agent_history(field.rng, 50, 200_000) for _ in range(field.scaled(_AGENTS))]
        await call_all(server, [request(history[:-2]) for history in agents], 4)
        return await cpu_of(server, [request(history) for history in agents], 4) * 1e3

    ms = await field.interleaved(["sluicegate", "bare"], measure)
    ratio = ms["sluicegate"] / ms["bare"]
    return [Row("Turn 50 of an agent, ours ÷ bare", ratio, "×", "at most", 3, _in("ms", ms))]


async def length_row(field: Field) -> list[Row]:
    """Prompts of 100 KB and 1 MB in each shape, and replies of 2,000 and 20,000 words."""
    rng = field.rng

    def prompt(shape: str, times: int) -> bytes:
        return request(texts.SHAPES[shape](rng, field.scaled(100_000) * times))

    def reply(stream: bool, times: int) -> bytes:
        words = field.scaled(2000) * times
        return request(texts.prompt(rng), seed=rng.getrandbits(31), max_tokens=words, stream=stream)

    async def growth(body: Callable[[int], bytes], _: Name, server: Server) -> float:
        short = await cpu_of(server, [body(1) for _ in range(10)], 1)
        return await cpu_of(server, [body(10)], 1) / short

    cases = {f"prompt, {shape}": partial(prompt, shape) for shape in texts.SHAPES}
    cases |= {"reply": partial(reply, False), "streamed reply": partial(reply, True)}
    ratios = {
        case: (await field.interleaved(["sluicegate"], partial(growth, body)))["sluicegate"]
        for case, body in cases.items()
    }
    worst = max(ratios.values())
    return [Row("CPU for ten times the length, worst case", worst, "×", "at most", 12, ratios)]


def _in(unit: str, figures: dict[str, float]) -> dict[str, float]:
    return {f"{name} {unit}": value for name, value in figures.items()}
