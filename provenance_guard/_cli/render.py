"""Records and verdicts, for people."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text

from .._base.values import Explanation, Finding, Healing, Record, Span, Status, Turn, Verdict
from .._text.highlight import pieces
from ..formats.terminal import safe, table

_COLOURS = {
    "stated": "green",
    "inferred": "cyan",
    "generated": "red",
    Status.ACTIVE: "green",
    Status.QUARANTINED: "red",
    Status.PENDING: "yellow",
}
_CONTEXT = 300


def tag(verdict: Finding | None) -> Text:
    name = verdict.provenance.value if verdict and verdict.provenance else "-"
    return safe(name, _COLOURS.get(name, ""))


def status(record: Record) -> Text:
    notes = [word for word, applies in (("queued", record.queued), ("in doubt", record.in_doubt)) if applies]
    return safe(", ".join([record.status, *notes]), _COLOURS.get(record.status, "dim"))


def grounds(verdict: Verdict) -> str:
    """The quotes behind a supported claim, else the reason."""
    return _quoted(verdict.evidence) if verdict.supported else verdict.reason


def _quoted(spans: Sequence[Span]) -> str:
    return " … ".join(f'"{span.quote}"' for span in spans)


def why(record: Record) -> str:
    quoted = record.status == Status.ACTIVE and record.verdict and not record.overruled_by
    return grounds(record.verdict) if quoted and record.verdict else record.reason


def records(found: Sequence[Record]) -> RenderableType:
    return table(("Id", "User", "Status", "Tag", "Memory", "Evidence or reason"), map(_cells, found))


def line(record: Record) -> str:
    """The same columns, between tabs."""
    return safe("\t".join(" ".join(str(cell).split()) for cell in _cells(record))).plain


def _cells(r: Record) -> tuple[str | Text, ...]:
    return r.id[:8], r.scope.label, status(r), tag(r.verdict), r.text, why(r)


def healings(found: Sequence[Healing]) -> RenderableType:
    rows = ((h.record.id[:8], h.record.scope.label, h.action, h.record.text, h.reason) for h in found)
    return table(("Id", "User", "Action", "Memory", "Reason"), rows)


def explanation(found: Explanation) -> Iterator[RenderableType]:
    record, verdict = found.record, found.verdict
    yield safe(record.text, "bold")
    yield Text.assemble("Status:  ", status(record), ". ", safe(record.reason))
    yield safe(
        f"Record:  {record.id} in {record.store}" + (f", as {record.store_id}" if record.store_id else "")
    )
    if record.cut_from:
        yield safe(f"Cut from {record.cut_from}")
    if record.edit_of:
        yield safe(f"Edit of {record.edit_of}")
    if verdict:
        about = ", about the assistant" if verdict.about == "assistant" else ""
        yield Text.assemble(
            "Verdict: ", tag(verdict), f" ({verdict.label or 'undecided'}, score {verdict.score:.2f}{about})"
        )
        yield safe(
            f"Judge:   {verdict.judge} {verdict.judge_revision}" + " (self-audit)" * verdict.self_audit
        )
        yield safe(f"Policy:  {verdict.policy}")
    if verdict and verdict.parts:
        parts = ((f"{p.start}-{p.end}", tag(p), p.text, _quoted(p.evidence)) for p in verdict.parts)
        yield from ("", table(("Characters", "Tag", "Part", "Evidence"), parts))
    spans = found.spans
    for turn in found.turns:
        if quoted := [span for span in spans if span.message == turn.id]:
            yield safe(f"\n{turn.role}, {turn.said_on}, turn {turn.id}:", "dim")
            yield _highlighted(turn, quoted)
    yield ""
    rows = ((f"{e.at:%Y-%m-%d %H:%M:%S}", e.kind, e.status, e.actor, e.reason) for e in found.events)
    yield table(("When (UTC)", "Event", "Status", "By", "Reason"), rows)


def _highlighted(turn: Turn, spans: Sequence[Span]) -> Text:
    """The message with its quotes in «», which show where colour does not."""
    text = Text("  ")
    for piece, quoted in pieces(turn.content, turn.id, spans, _CONTEXT):
        text.append(safe(f"«{piece}»", "bold black on yellow") if quoted else safe(piece))
    return text
