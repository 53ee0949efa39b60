"""The `miragebench` command."""

import importlib.util
import os
import tempfile

from provenance_guard.formats.terminal import new_app, note, run


def main() -> None:
    if not all(map(importlib.util.find_spec, ("scipy", "matplotlib"))):
        note("Error: miragebench needs more packages. Install provenance-guard with its [bench] extra.")
        raise SystemExit(2)
    from ._agents.commands import agents
    from ._judge import judge
    from ._mirage.commands import accum, tasks
    from ._mirage.label_command import label
    from ._mirage.paper import paper
    from ._replay import replay
    from ._replies import replies
    from ._report import report
    from ._speed import speed

    app = new_app("Benchmarks of assistant memory and of the guard.")
    for command in (paper, tasks, accum, replay, replies, label, report, judge, speed):
        app.command()(command)
    app.add_typer(agents, name="agents")
    with tempfile.TemporaryDirectory(prefix="miragebench-", ignore_cleanup_errors=True) as folder:
        # Mem0 reads these when it is imported. A benchmark leaves the user's own Mem0 state alone.
        os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=folder)
        run(app)
