"""Puts the API together."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from importlib import metadata
from typing import Any

import anyio
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from .._base.errors import BacklogError, GuardError, InputError
from .._guard import Guard, engine_of
from .._web.access import Access, refusal
from . import applications, judging, memories
from .bodies import Problem
from .metrics import Measured

DEFAULT_APPLICATION = "default"

_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": meaning}
    for status, meaning in {
        400: "The body is not JSON.",
        401: "The token is missing or wrong.",
        403: "A service with no tokens answers only programs on its own machine.",
        404: "This application has no such record.",
        413: "The body is too large.",
        422: "The input is malformed or past a limit. Nothing was changed.",
        429: "Overloaded. Nothing was changed; try again after `Retry-After` seconds.",
        503: "The ledger or the judge is down. It is safe to send the same again.",
    }.items()
}


def make_app(guard: Guard, tokens: Mapping[str, str], threads: int = 4, most_waiting: int = 64) -> FastAPI:
    """`tokens` gives each token's application."""
    gates = applications.attach(guard, tokens.values() or [DEFAULT_APPLICATION])
    registry, ledger = CollectorRegistry(), engine_of(guard).ledger

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        # These two have threads of their own, so that they answer while requests queue.
        app.state.probes = anyio.CapacityLimiter(2)
        anyio.to_thread.current_default_thread_limiter().total_tokens = threads
        for gate in gates.values():
            if not gate.in_background:
                gate.flush()  # what a crash has cut short
        yield
        guard.close()

    app = FastAPI(
        title="provenance-guard",
        version=metadata.version("provenance-guard"),
        lifespan=lifespan,
        generate_unique_id_function=lambda route: route.name,
        # These pages load scripts from elsewhere.
        docs_url=None,
        redoc_url=None,
    )
    app.state.guard, app.state.gates = guard, gates
    documented = [Depends(HTTPBearer(auto_error=False))]
    for router in (memories.router, judging.router):
        app.include_router(router, responses=_PROBLEMS, dependencies=documented)

    def backlog() -> int:
        with ledger.catalog() as catalog:
            return sum(catalog.backlog(gate.name) for gate in gates.values())

    @app.get("/health", responses={503: _PROBLEMS[503]})
    async def health() -> dict[str, str]:
        """Needs no token. It answers once the judge is loaded, and while the ledger can be read."""
        try:
            await anyio.to_thread.run_sync(backlog, limiter=app.state.probes)
        except GuardError:
            raise GuardError("The ledger cannot be read.") from None  # without saying where it is
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response, dependencies=documented, responses={401: _PROBLEMS[401]})
    async def metrics() -> Response:
        text = await anyio.to_thread.run_sync(generate_latest, registry, limiter=app.state.probes)
        return Response(text, media_type=CONTENT_TYPE_LATEST)

    app.exception_handler(GuardError)(_failed)
    app.exception_handler(RequestValidationError)(_malformed)
    app.add_middleware(Access, tokens, DEFAULT_APPLICATION, most_waiting, ("/health", "/openapi.json"))
    app.add_middleware(Measured, registry, backlog)
    return app


async def _failed(_: Request, error: GuardError) -> Response:
    if isinstance(error, BacklogError):
        return refusal(429, str(error), retry_after="5")
    return refusal(422 if isinstance(error, InputError) else 503, str(error))


async def _malformed(_: Request, error: RequestValidationError) -> Response:
    """FastAPI's own answer sends the input back, which may be large, or not even text."""
    problems = (f"{'.'.join(map(str, found['loc']))[:100]}: {found['msg']}." for found in error.errors()[:3])
    return refusal(422, " ".join(problems))
