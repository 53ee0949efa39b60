"""The `miragebench` command."""

import importlib.util
import os

from provenance_guard.terminal import new_app, note, run


def main() -> None:
    if importlib.util.find_spec("scipy") is None:
        note("Error: miragebench needs scipy. Install provenance-guard with its [bench] extra.")
        raise SystemExit(2)
    os.environ["MEM0_TELEMETRY"] = "False"
    from ._judge import judge
    from ._speed import speed

    app = new_app("Benchmarks of assistant memory and of the guard.")
    app.command()(judge)
    app.command()(speed)
    run(app)
