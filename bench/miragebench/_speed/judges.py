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
    given = read_cases(path, Case)
    cases, english = list(map(_plain, given)), [_plain(case) for case in given if case.kind != "non_english"]
    if len(cases) < 2:
        raise InputError(f"{path} needs at least two cases: the first only warms up.")
    contenders = {
        "default": (sys.executable, "local", cases),
        "default, English cases only": (sys.executable, "local", english),
        "local:small": (sys.executable, "local:small", cases),
        "peer": (peer_python, "peer", cases),
    }
    if not 1 < len(english) < len(cases):
        del contenders["default, English cases only"]
    if subprocess.run(
        [peer_python, "-c", "import minieval_pro"], capture_output=True, check=False
    ).returncode:
        note("minieval-pro is not installed, so the peer is not measured. See --peer-python.")
        del contenders["peer"]
    results: dict[str, list[dict[str, float]]] = {name: [] for name in contenders}
    note("Getting the models on disk")
    for name in {"default", "peer"} & contenders.keys():
        python, judge, some = contenders[name]
        _run(python, judge, some[:2] if name == "peer" else some, os.environ.copy())
    for number in range(runs):
        for name, contender in contenders.items():
            note(f"Timing {name}, run {number + 1} of {runs}")
            # Offline, so that the peer is not charged for asking the hub about updates.
            results[name].append(_run(*contender, {**os.environ, "HF_HUB_OFFLINE": "1"}))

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
        for name in contenders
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
