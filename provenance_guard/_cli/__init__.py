"""The `provenance-guard` command."""

from ..formats.terminal import new_app, run
from . import audit, check, demo, fetch, privacy, records, review, serving, stats, tuning, worker

app = new_app("Keeps what users never said out of an assistant's long-term memory.")
app.command()(demo.demo)
app.command()(fetch.fetch)
app.command()(check.check)
app.command("list")(records.list_records)
for command in (
    records.explain,
    records.release,
    records.reject,
    records.restore,
    records.retire,
    records.retry,
):
    app.command()(command)
for operation in (
    records.heal,
    stats.stats,
    stats.gate,
    tuning.compare,
    tuning.calibrate,
    tuning.apply,
    audit.audit,
    review.review,
    serving.serve,
    serving.mcp,
    privacy.erase,
    privacy.export,
    privacy.expire,
    worker.worker,
):
    app.command()(operation)


def main() -> None:
    run(app)
