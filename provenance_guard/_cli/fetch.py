"""`fetch`: gets the local judge ready to work offline."""

from collections.abc import Callable
from functools import partial

from .._base.errors import GuardError
from .._engine.judging import resolve_judge
from .._models import embedder, hub
from ..formats.terminal import JudgeName, note, tracked
from ..judges import LocalJudge
from ..judges._local.models import load
from ..judges._local.tagger import tagger


def fetch(judge: JudgeName = "local") -> None:
    """Download and prepare the models. After that they work offline, from a read-only HF_HOME."""
    local = LocalJudge() if judge.startswith("cascade:") else resolve_judge(judge)
    sources = local.sources if isinstance(local, LocalJudge) else []
    steps: list[Callable[[], object]] = [
        embedder.english,
        embedder.multilingual,
        tagger,
        *(partial(load, source) for source in sources),
    ]
    for step in tracked(steps, "Fetching and preparing"):
        step()
    if not any(hub.graphs().glob("*.onnx")):
        raise GuardError(f"Cannot write to {hub.graphs()}. Point HF_HOME at a folder of your own.")
    note(f"Ready: {len(steps)} models are in {hub.graphs().parents[1]}.")
