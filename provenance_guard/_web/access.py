"""Who may call, how much they may send, and how many may wait."""

import secrets
from collections.abc import Collection, Mapping, Sequence

from starlette.datastructures import Headers
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from .._base.errors import ConfigError
from .hosting import is_loopback, names_loopback

MAX_BODY_BYTES = 4_000_000
_SHORTEST_TOKEN = 16


def read_tokens(given: Sequence[str], address: str, of: str) -> dict[str, str]:
    """From each `NAME:TOKEN`, the name by its token. `of` says what the names are."""
    names: dict[str, str] = {}
    for pair in (pair for listed in given for pair in listed.replace(",", " ").split()):
        name, _, token = pair.partition(":")
        if not name or len(token) < _SHORTEST_TOKEN or not token.isascii():
            raise ConfigError(
                f"Give each token as {of.upper()}:TOKEN, with {_SHORTEST_TOKEN} ASCII characters or more."
            )
        if names.setdefault(token, name) != name:
            raise ConfigError(f"{names[token]} and {name} have the same token. Give each {of} its own.")
    if not names and not is_loopback(address):
        raise ConfigError(f"Listening on {address} needs a token. Give --token {of.upper()}:TOKEN.")
    return names


def refusal(status: int, detail: str, **headers: str) -> JSONResponse:
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status, named)


class Access:
    """Puts the token's name in `request.state.caller`. With no tokens, all are `anyone` on this machine."""

    def __init__(
        self,
        app: ASGIApp,
        tokens: Mapping[str, str],
        anyone: str,
        most_waiting: int,
        public: Collection[str] = (),
    ) -> None:
        self._app = RequestBodyLimitMiddleware(app, MAX_BODY_BYTES)
        self._tokens, self._anyone, self._room, self._public = tokens, anyone, most_waiting, public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in self._public:
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        caller = self._caller(headers)
        if refused := self._refusal(caller, headers, waits=scope["path"] != "/metrics"):
            return await refused(scope, receive, send)
        scope.setdefault("state", {})["caller"] = caller
        self._room -= 1
        try:
            await self._app(scope, receive, send)
        finally:
            self._room += 1

    def _caller(self, headers: Headers) -> str | None:
        if not self._tokens:
            return self._anyone
        scheme, _, given = headers.get("authorization", "").partition(" ")
        same = (
            name
            for token, name in self._tokens.items()
            if secrets.compare_digest(given.strip().encode(), token.encode())
        )
        return next(same, None) if scheme.lower() == "bearer" else None

    def _refusal(self, caller: str | None, headers: Headers, *, waits: bool) -> JSONResponse | None:
        if caller is None:
            return refusal(
                401, "Send a valid token as Authorization: Bearer TOKEN.", www_authenticate="Bearer"
            )
        if not self._tokens and ("origin" in headers or not names_loopback(headers.get("host", ""))):
            return refusal(403, "With no token it answers only programs on this machine, and no web page.")
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return refusal(413, f"The body is over the limit of {MAX_BODY_BYTES:,} bytes. Split it.")
        if waits and self._room <= 0:
            return refusal(
                429, "Too many requests are waiting. Nothing was done; try again.", retry_after="1"
            )
        return None
