"""Times one judge in a process of its own. Run as a script, since the peer's Python lacks this package."""

import json
import resource
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any


def _guard(judge: str) -> Callable[[dict[str, Any]], object]:
    from provenance_guard import Guard

    guard = Guard(judge)

    def check(case: dict[str, Any]) -> None:
        (verdict,) = guard.check(case["claim"], case["messages"], case["user_name"], case["observed_at"])
        if verdict.failed:
            sys.exit(verdict.reason)

    return check


def _peer() -> Callable[[dict[str, Any]], object]:
    from minieval_pro.gate import MemoryGate

    gate = MemoryGate()
    return lambda case: gate.check(source=case["user_text"], fact=case["claim"])


def main() -> None:
    cases = json.load(sys.stdin)
    with redirect_stdout(sys.stderr):
        check = _peer() if sys.argv[1] == "peer" else _guard(sys.argv[1])
        check(cases[0])
        first_verdict_at, times = time.time(), []
        for case in cases[1:]:
            began = time.perf_counter()
            check(case)
            times.append((time.perf_counter() - began) * 1000)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    claim = {"claim": statistics.median(times), "mean": statistics.mean(times)}
    print(json.dumps({"first_verdict_at": first_verdict_at, "memory": peak, **claim}))


if __name__ == "__main__":
    main()
