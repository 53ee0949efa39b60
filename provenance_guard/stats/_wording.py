"""What the terminal and the review page call each figure."""

from ._intervals import Figure
from ._summary import Stats

_FIGURES = {
    "generated": ("Generated", "judged proposals: the user's words do not support them"),
    "stored_per_user": ("Memories per user", "memories in the store now"),
    "slope": ("Accumulation slope", "more memories in the store with each user turn"),
    "generated_slope": ("Generated slope", "the same, of generated ones"),
    "revision": ("Revision rate", "contradicted memories: gone after that turn"),
    "removal": ("Removal rate", "memories ever stored: gone now"),
    "held": ("Held", "proposals"),
    "released": ("Released", "held ones: a person overruled the guard"),
    "retired": ("Retired", "memories ever stored"),
    "restored": ("Restored", "retired ones: taken back"),
    "would_hold": ("Would have held", "proposals, in observe mode"),
    "would_retire": ("Would have retired", "memories ever stored, in observe mode"),
}
_REPLIES = {
    "flagged_replies": ("Flagged replies", "checked replies: they assume what the user never said"),
    "flagged_claims": ("Flagged claims", "those replies' claims about the user"),
}


def group_columns(found: Stats) -> dict[str, str]:
    held = "would_hold" if found.totals["would_hold"] > found.totals["held"] else "held"
    return {name: _FIGURES[name][0] for name in ("generated", held, "slope", "revision")}


def headlines(found: Stats) -> list[tuple[str, Figure, str]]:
    """A name, the figure, and what it is of. Observe mode's two show only where it has been used."""
    replies = found.replies.figures if found.replies else {}
    return [
        (title, found.figures[name], of)
        for name, (title, of) in _FIGURES.items()
        if found.figures
        and (not name.startswith("would") or found.totals["would_hold"] + found.totals["would_retire"])
    ] + [(_REPLIES[name][0], figure, _REPLIES[name][1]) for name, figure in replies.items()]
