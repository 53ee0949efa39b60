"""One request to the review page: the checks that it passes first, what it brings, and how it is answered."""

import secrets
from functools import partial
from typing import Annotated, Any
from urllib.parse import urlencode, urlsplit

from fastapi import Depends, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from starlette.datastructures import FormData

from .._guard import Guard, engine_of
from .._web.hosting import names_loopback


class Entering(Exception):
    """The address holds the token."""


class Visit:
    def __init__(self, request: Request, form: FormData) -> None:
        self.request, self.form = request, form
        self.guard: Guard = request.app.state.guard
        self.reviewer: str = request.app.state.reviewer
        self.engine = engine_of(self.guard)

    def argument(self, name: str) -> str:
        return self.request.query_params.get(name, "").replace("\0", "").strip()

    def field(self, name: str) -> str:
        return str(self.form.get(name, ""))

    def flash(self, message: str) -> None:
        """For the next page to show."""
        self.request.session["flashes"] = [*self.request.session.get("flashes", ()), message]

    def page(self, template: str, status: int = 200, **values: Any) -> Response:
        return rendered(self.request, template, status, **values)


async def _admitted(request: Request) -> Visit:
    if not names_loopback(request.headers.get("host", "")):
        raise HTTPException(403, "This page answers only to 127.0.0.1 and localhost.")
    if request.method == "GET" and _same(request.query_params.get("token", ""), request.app.state.token):
        request.session.setdefault("csrf", secrets.token_urlsafe())  # other tabs have it in their forms
        raise Entering
    if "csrf" not in request.session:
        raise HTTPException(
            403, "Open the address that `provenance-guard review` printed. It holds the token."
        )
    form, origin = await request.form(), request.headers.get("origin")
    foreign = origin is not None and urlsplit(origin).netloc != request.headers["host"]
    if request.method == "POST" and (
        foreign or not _same(str(form.get("csrf", "")), request.session["csrf"])
    ):
        raise HTTPException(403, "This form did not come from the review page. Reload it and try again.")
    return Visit(request, form)


Visiting = Annotated[Visit, Depends(_admitted)]


def rendered(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    given = {"args": dict(request.query_params), "csrf": request.session.get("csrf")}
    given |= {
        "here": f"{request.url.path}?{request.url.query}",
        "flashes": partial(request.session.pop, "flashes", ()),
    }
    return HTMLResponse(request.app.state.templates.get_template(template).render(**given, **values), status)


def go_to(path: str) -> Response:
    return RedirectResponse(path, 303)


def link(path: str, **arguments: object) -> str:
    query = urlencode({name: value for name, value in arguments.items() if value})
    return f"{path}?{query}" if query else path


def _same(given: str, wanted: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), wanted.encode())
