"""The routes, and the checks that every request passes first."""

import json
import secrets
from collections.abc import Sequence
from datetime import date
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from flask import Flask, Response, abort, flash, redirect, render_template, request, session, url_for
from werkzeug.exceptions import HTTPException

from .._base.errors import GuardError, InputError
from .._base.scope import Scope
from .._base.values import Explanation, Provenance, Record, Span, Status
from .._guard import Guard, engine_of
from .._ledger.pages import Filter
from .._manage.decisions import cases
from .._text.highlight import pieces
from .arguments import argument
from .figures import FigurePages

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_ACTIONS = {
    "release": "Released",
    "reject": "Rejected",
    "restore": "Restored",
    "approve": "Approved",
    "retire": "Retired",
    "undo_edit": "Undid",
}
_CONTEXT = 400


def make_app(guard: Guard, token: str, reviewer: str) -> Flask:
    app = Flask(__name__)
    app.secret_key = secrets.token_bytes(32)
    # Cookies are shared between ports, so two review pages each need a name of their own.
    app.config.update(
        SESSION_COOKIE_NAME=f"review-{secrets.token_hex(4)}",
        SESSION_COOKIE_SAMESITE="Strict",
        MAX_CONTENT_LENGTH=1 << 20,
    )
    app.jinja_env.globals.update(
        pieces=partial(pieces, context=_CONTEXT),
        label_of=_label_of,
        plot=_plot,
        actions_for=_actions_for,
        doubt_of=_doubt_of,
        statuses=list(Status),
        tags=list(Provenance),
    )
    app.before_request(lambda: _admit(token))
    app.after_request(_with_headers)
    app.register_error_handler(
        GuardError,
        lambda e: (render_template("error.html", message=str(e)), 404 if isinstance(e, InputError) else 503),
    )
    app.register_error_handler(
        HTTPException, lambda e: Response(e.description, e.code, mimetype="text/plain")
    )
    pages = _Pages(guard, reviewer)
    app.get("/")(pages.users)
    app.get("/memories")(pages.memories)
    app.get("/doubts")(pages.doubts)
    app.get("/memories/<id>")(pages.memory)
    app.get("/cases.jsonl")(pages.cases)
    app.post("/decide")(pages.decide)
    app.post("/memories/<id>/edit")(pages.edit)
    figures = FigurePages(guard, reviewer)
    app.get("/stats")(figures.stats)
    app.get("/stats.<any(csv, json):kind>")(figures.download)
    app.get("/sample")(figures.sample)
    app.post("/sample")(figures.answer)
    app.get("/sample/errors")(figures.errors)
    return app


def _admit(token: str) -> Any:
    # A foreign name that resolves to this machine would make another site's page same-origin with this one.
    if request.headers.get("Host", "").rsplit(":", 1)[0] not in ("127.0.0.1", "localhost"):
        abort(403, "This page answers only to 127.0.0.1 and localhost.")
    if request.method == "GET" and _same(request.args.get("token", ""), token):
        session.setdefault("csrf", secrets.token_urlsafe())  # other tabs have it in their forms
        # Not a redirect: a strict cookie is withheld from one that began on another site.
        return render_template(
            "enter.html", to=request.path if request.path in ("/stats", "/sample") else "/"
        )
    if "csrf" not in session:
        abort(403, "Open the address that `provenance-guard review` printed. It holds the token.")
    foreign = request.origin is not None and urlsplit(request.origin).netloc != request.host
    if request.method == "POST" and (foreign or not _same(request.form.get("csrf", ""), session["csrf"])):
        abort(403, "This form did not come from the review page. Reload it and try again.")
    return None


def _same(given: str, wanted: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), wanted.encode())


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


class _Pages:
    def __init__(self, guard: Guard, reviewer: str) -> None:
        self._guard, self._reviewer, self._pages = guard, reviewer, engine_of(guard).ledger.pages

    def users(self) -> str:
        with self._pages() as pages:
            counts, after = pages.users(argument("q"), argument("after"))
        return render_template("users.html", counts=counts, after=after)

    def memories(self) -> str:
        wanted = Filter(argument("user"), argument("status"), argument("q"), argument("tag"))
        with self._pages() as pages:
            page, before = pages.memories(wanted, _before())
            about = (
                {
                    "counts": pages.statuses(wanted.owner),
                    "growth": pages.growth(wanted.owner),
                }
                if wanted.owner
                else {}
            )
        return render_template("memories.html", wanted=wanted, page=page, before=before, **about)

    def doubts(self) -> str:
        with self._pages() as pages:
            page, before = pages.memories(Filter(doubtful=True), _before())
        return render_template("doubts.html", page=page, before=before)

    def memory(self, id: str) -> str:
        found = self._guard.explain(id)
        with self._pages() as pages:
            turns, edits = pages.conversation(found.record.id), pages.edits(found.record.id)
        return render_template("memory.html", found=found, turns=turns, edits=edits, spans=found.spans)

    def cases(self) -> Response:
        lines = (json.dumps(case) + "\n" for case in cases(engine_of(self._guard)))
        return Response(lines, mimetype="application/jsonl", headers={"Content-Disposition": "attachment"})

    def decide(self) -> Any:
        """A row's button sends `action:id`. The bar's sends only the action, for the ticked rows."""
        action, _, id = request.form.get("action", "").partition(":")
        if action not in _ACTIONS:
            abort(400, "Unknown action.")
        done, refusals = [], []
        for one in [id] if id else request.form.getlist("id"):
            try:
                before = self._guard.explain(one)
                after = getattr(self._guard, action)(one, by=self._reviewer)
                if after == before.record and self._guard.explain(one).events == before.events:
                    refusals.append(f"Record {after.id[:8]} is {_state(before)} already.")
                else:
                    done.append(after)
            except InputError as error:
                refusals.append(str(error))
        _report(f"{_ACTIONS[action]} {len(done)}." if done or refusals else "Nothing is ticked.", done)
        if refusals:
            flash(f"Left {len(refusals)} as they were. {refusals[0]}")
        back = request.form.get("back", "")
        return redirect(
            back if back.startswith(("/memories", "/doubts")) and back.isprintable() else "/", 303
        )

    def edit(self, id: str) -> Any:
        try:
            edited = self._guard.edit(
                id, request.form.get("text", "").replace("\r\n", "\n"), by=self._reviewer
            )
        except InputError as error:
            flash(str(error))
            return redirect(url_for("memory", id=id), 303)
        if edited.id == self._guard.explain(id).record.id:
            flash("The text is the same, so nothing has changed.")
        else:
            _report("Edited." if edited.status == Status.ACTIVE else edited.reason, [edited])
        return redirect(url_for("memory", id=edited.id), 303)


def _before() -> int | None:
    return int(before) if (before := argument("before")).isdecimal() and len(before) < 19 else None


def _report(message: str, changed: Sequence[Record]) -> None:
    queued = sum(record.queued for record in changed)
    flash(
        f"{message} {queued} queued: the store's own process applies them on its next write or flush."
        if queued
        else message
    )


def _actions_for(record: Record) -> list[str]:
    if record.origin == "refused":
        return []
    if record.status == Status.ACTIVE:
        doubt = ["restore", "retire"] if record.in_doubt else []
        return [*(doubt or ["undo_edit" if record.edit_of else "approve"]), "reject"]
    if record.edit_of and record.status == Status.PENDING:
        return ["undo_edit"]
    return ["release", "reject"] if record.status in (Status.QUARANTINED, Status.PENDING) else ["restore"]


def _state(found: Explanation) -> str:
    return "approved" if found.events[-1].kind == "approved" else found.record.status


def _label_of(owner: str) -> str:
    try:
        return Scope.of("", owner).label
    except (ValueError, TypeError):  # it may come from the address bar
        return owner


def _doubt_of(found: Explanation) -> list[Span]:
    return next((event.evidence for event in reversed(found.events) if event.kind == "doubted"), [])


def _plot(growth: dict[str, list[Any]], name: str) -> str:
    """A series as the steps of a path in a box of 100 by 100, with days at their true distances."""
    days = [date.fromisoformat(day).toordinal() for day in growth["days"]]
    width, height = days[-1] - days[0] + 1, growth["proposed"][-1]
    steps = (
        f"H{100 * (day - days[0]) / width:.1f}V{100 - 100 * n / height:.1f}"
        for day, n in zip(days, growth[name], strict=True)
    )
    return f"M0 100{''.join(steps)}H100"
