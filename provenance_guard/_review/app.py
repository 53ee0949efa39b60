"""Puts the review page together, with what its templates may call."""

import secrets
from collections.abc import Awaitable, Callable
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.sessions import SessionMiddleware

from .._base.errors import GuardError, InputError
from .._base.scope import Scope
from .._base.values import Explanation, Provenance, Record, Span, Status
from .._guard import Guard
from .._text.highlight import pieces
from . import figures, memories
from .visit import Entering, link, rendered

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_CONTEXT = 400


def make_app(guard: Guard, token: str, reviewer: str) -> FastAPI:
    app, here = FastAPI(openapi_url=None), Path(__file__).parent
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(here / "templates"), autoescape=True)
    templates.globals.update(
        pieces=partial(pieces, context=_CONTEXT),
        link=link,
        label_of=_label_of,
        plot=_plot,
        actions_for=_actions_for,
        doubt_of=_doubt_of,
        statuses=list(Status),
        tags=list(Provenance),
    )
    app.state.guard, app.state.token, app.state.reviewer, app.state.templates = (
        guard,
        token,
        reviewer,
        templates,
    )
    app.include_router(memories.router)
    app.include_router(figures.router)
    app.mount("/static", StaticFiles(directory=here / "static"))
    app.exception_handler(Entering)(_entered)
    app.exception_handler(GuardError)(_failed)
    app.exception_handler(HTTPException)(lambda _, error: PlainTextResponse(error.detail, error.status_code))
    # Cookies are shared between ports, so two review pages each need a name of their own.
    cookie = f"review-{secrets.token_hex(4)}"
    app.add_middleware(SessionMiddleware, secrets.token_hex(32), cookie, max_age=None, same_site="strict")
    app.add_middleware(RequestBodyLimitMiddleware, 1 << 20)
    app.middleware("http")(_with_headers)
    return app


def _entered(request: Request, _: Entering) -> Response:
    """Not a redirect: a strict cookie is withheld from one that began on another site."""
    return rendered(
        request, "enter.html", to=request.url.path if request.url.path in ("/stats", "/sample") else "/"
    )


def _failed(request: Request, error: GuardError) -> Response:
    return rendered(request, "error.html", 404 if isinstance(error, InputError) else 503, message=str(error))


async def _with_headers(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    response = await answer(request)
    response.headers.update(_HEADERS)
    return response


def _actions_for(record: Record) -> list[str]:
    if record.origin == "refused":
        return []
    if record.status == Status.ACTIVE:
        doubt = ["restore", "retire"] if record.in_doubt else []
        return [*(doubt or ["undo_edit" if record.edit_of else "approve"]), "reject"]
    if record.edit_of and record.status == Status.PENDING:
        return ["undo_edit"]
    return ["release", "reject"] if record.status in (Status.QUARANTINED, Status.PENDING) else ["restore"]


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
