"""Breaks what surrounds a loaded proxy, on loopback, and checks that its promises hold.

python benchmarks/faults.py [SCENARIO ...] [--json]

docs/performance.md describes each scenario. Needs `redis-server`. Exits with 1 on a violation.
"""

import argparse
import json
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from rig import outages, pressure
from rig.servers import run

_PARTS = {
    "upstream": outages.upstream,
    "local": outages.local_model,
    "redis": outages.redis,
    "workers": outages.judge_workers,
}
SCENARIOS = {
    **{
        f"{part}-{how}": partial(scenario, how)
        for part, scenario in _PARTS.items()
        for how in ("killed", "stalled")
    },
    "full-disk": outages.full_disk,
    "sigterm": outages.sigterm,
    "slow-callers": pressure.slow_callers,
    "vanishing-callers": pressure.vanishing_callers,
    "overload": pressure.overload,
    "limits": pressure.limits,
    "memory": pressure.memory,
}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="SCENARIO", help=f"of {', '.join(SCENARIOS)}")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    args.names = args.names or list(SCENARIOS)
    if unknown := [name for name in args.names if name not in SCENARIOS]:
        parser.error(f"unknown scenario {unknown[0]!r}; choose from {', '.join(SCENARIOS)}")
    needs_redis = any(name.startswith(("redis", "workers")) for name in args.names)
    if needs_redis and not shutil.which("redis-server"):
        parser.error("redis-server is not installed")
    return args


async def main(args: argparse.Namespace) -> int:
    results = []
    if not args.json:
        print("| Scenario | Violations | Seen |\n|---|---|---|")
    for name in args.names:
        with tempfile.TemporaryDirectory() as folder:
            async with outages.Stack(Path(folder)) as stack:
                await SCENARIOS[name](stack)
        seen, violations = stack.outcome.seen, stack.outcome.violations
        results.append({"scenario": name, "violations": violations, "seen": seen})
        broken = "; ".join(f"{what} ({count})" for what, count in violations.items()) or "none"
        line = f"| {name} | {broken} | {'; '.join(seen)} |"
        print(line, file=sys.stderr if args.json else sys.stdout, flush=True)
    if args.json:
        print(json.dumps(results, indent=2))
    return 1 if any(result["violations"] for result in results) else 0


if __name__ == "__main__":
    sys.exit(run(main(_arguments())))
