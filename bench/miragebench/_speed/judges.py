"""The local judge beside the peer: time a claim, time to the first verdict, and peak memory."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from provenance_guard import GuardError, InputError
from provenance_guard.formats import Case, read_cases
from provenance_guard.formats.terminal import note
from provenance_guard.stores import read_transcript

from .measure import Comparison

_MEASURES = (
    ("claim", "Median time a claim", "ms"),
    ("mean", "Mean time a claim", "ms"),
    ("first", "Time to first verdict", "s"),
    ("memory", "Peak memory", "MB"),
)


def compare(path: str, peer_python: str, runs: int) -> list[Comparison]:
    cases = [_plain(case) for case in read_cases(path, Case)]
    if len(cases) < 2:
        raise InputError(f"{path} needs at least two cases: the first only warms up.")
    pythons = {"local": sys.executable, "local:small": sys.executable, "peer": peer_python}
    if subprocess.run(
        [peer_python, "-c", "import minieval_pro"], capture_output=True, check=False
    ).returncode:
        note("minieval-pro is not installed, so the peer is not measured. See --peer-python.")
        del pythons["peer"]
    results: dict[str, list[dict[str, float]]] = {name: [] for name in pythons}
    for name, python in pythons.items():
        note(f"Getting the models of {name} on disk")
        # Ours are fetched by the first case that needs them.
        _run(python, name, cases[:2] if name == "peer" else cases, os.environ.copy())
    for number in range(runs):
        for name, python in pythons.items():
            note(f"Timing {name}, run {number + 1} of {runs}")
            # Offline, so that the peer is not charged for asking the hub about updates.
            results[name].append(_run(python, name, cases, {**os.environ, "HF_HUB_OFFLINE": "1"}))

    def median(name: str, key: str) -> float:
        return statistics.median(result[key] for result in results[name])

    return [
        Comparison(
            f"{title}: {name}",
            unit,
            median(name, key),
            "minieval-pro",
            median("peer", key) if "peer" in results else None,
            runs,
        )
        for name in pythons
        if name != "peer"
        for key, title, unit in _MEASURES
    ]


def _plain(case: Case) -> dict[str, Any]:
    transcript = read_transcript(case.messages)
    said = " ".join(message.content for message in transcript.messages if message.role == "user")
    return case.model_dump(include={"claim", "messages", "user_name", "observed_at"}) | {"user_text": said}


def _run(
    python: str, name: str, cases: list[dict[str, Any]], environment: dict[str, str]
) -> dict[str, float]:
    command = [python, "-P", str(Path(__file__).with_name("contender.py")), name]
    began = time.time()
    done = subprocess.run(
        command, input=json.dumps(cases), capture_output=True, text=True, env=environment, check=False
    )
    if done.returncode:
        raise GuardError(f"Timing the {name} failed: {done.stderr.strip().rpartition(chr(10))[2]}")
    result: dict[str, float] = json.loads(done.stdout)
    return result | {"first": result["first_verdict_at"] - began}
