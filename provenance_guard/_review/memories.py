"""The pages that show memories, and take a reviewer's decisions on them."""

import json
from collections.abc import Sequence

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import StreamingResponse

from .._base.errors import InputError
from .._base.values import Explanation, Record, Status
from .._ledger.pages import Filter
from .._manage.decisions import cases
from .visit import Visit, Visiting, go_to

router = APIRouter()

_ACTIONS = {
    "release": "Released",
    "reject": "Rejected",
    "restore": "Restored",
    "approve": "Approved",
    "retire": "Retired",
    "undo_edit": "Undid",
}


@router.get("/")
def users(visit: Visiting) -> Response:
    with visit.engine.ledger.pages() as pages:
        counts, after = pages.users(visit.argument("q"), visit.argument("after"))
    return visit.page("users.html", counts=counts, after=after)


@router.get("/memories")
def memories(visit: Visiting) -> Response:
    user, status, search, tag = map(visit.argument, ("user", "status", "q", "tag"))
    wanted = Filter(user, status, search, tag)
    with visit.engine.ledger.pages() as pages:
        page, before = pages.memories(wanted, _before(visit))
        counts, growth = (pages.statuses(user), pages.growth(user)) if user else (None, None)
    return visit.page("memories.html", wanted=wanted, page=page, before=before, counts=counts, growth=growth)


@router.get("/doubts")
def doubts(visit: Visiting) -> Response:
    with visit.engine.ledger.pages() as pages:
        page, before = pages.memories(Filter(doubtful=True), _before(visit))
    return visit.page("doubts.html", page=page, before=before)


@router.get("/memories/{id}")
def memory(id: str, visit: Visiting) -> Response:
    found = visit.guard.explain(id)
    with visit.engine.ledger.pages() as pages:
        turns, edits = pages.conversation(found.record.id), pages.edits(found.record.id)
    return visit.page("memory.html", found=found, turns=turns, edits=edits, spans=found.spans)


@router.get("/cases.jsonl")
def export(visit: Visiting) -> Response:
    lines = (json.dumps(case) + "\n" for case in cases(visit.engine))
    return StreamingResponse(
        lines, media_type="application/jsonl", headers={"Content-Disposition": "attachment"}
    )


@router.post("/decide")
def decide(visit: Visiting) -> Response:
    """A row's button sends `action:id`. The bar's sends only the action, for the ticked rows."""
    guard, (action, _, id) = visit.guard, visit.field("action").partition(":")
    if action not in _ACTIONS:
        raise HTTPException(400, "Unknown action.")
    done, refusals = [], []
    for one in [id] if id else map(str, visit.form.getlist("id")):
        try:
            before = guard.explain(one)
            after = getattr(guard, action)(one, by=visit.reviewer)
            if after == before.record and guard.explain(one).events == before.events:
                refusals.append(f"Record {after.id[:8]} is {_state(before)} already.")
            else:
                done.append(after)
        except InputError as error:
            refusals.append(str(error))
    _report(visit, f"{_ACTIONS[action]} {len(done)}." if done or refusals else "Nothing is ticked.", done)
    if refusals:
        visit.flash(f"Left {len(refusals)} as they were. {refusals[0]}")
    back = visit.field("back")
    return go_to(back if back.startswith(("/memories", "/doubts")) and back.isprintable() else "/")


@router.post("/memories/{id}/edit")
def edit(id: str, visit: Visiting) -> Response:
    before = visit.guard.explain(id).record
    try:
        edited = visit.guard.edit(id, visit.field("text").replace("\r\n", "\n"), by=visit.reviewer)
    except InputError as error:
        visit.flash(str(error))
        return go_to(f"/memories/{before.id}")
    if edited.id == before.id:
        visit.flash("The text is the same, so nothing has changed.")
    else:
        _report(visit, "Edited." if edited.status == Status.ACTIVE else edited.reason, [edited])
    return go_to(f"/memories/{edited.id}")


def _before(visit: Visit) -> int | None:
    return int(before) if (before := visit.argument("before")).isdecimal() and len(before) < 19 else None


def _report(visit: Visit, message: str, changed: Sequence[Record]) -> None:
    if queued := sum(record.queued for record in changed):
        message += f" {queued} queued: the store's own process applies them on its next write or flush."
    visit.flash(message)


def _state(found: Explanation) -> str:
    return "approved" if found.events[-1].kind == "approved" else found.record.status
