"""The judge of a `provenance-guard serve`, so that many processes share one loaded model."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from cachetools import TTLCache, cached
from pydantic import TypeAdapter
from pydantic_core import to_json
from tenacity import Retrying, retry_if_result, stop_after_delay, wait_random_exponential

from .._base.errors import ConfigError, JudgeError, describe
from .._base.values import Conflict, Verdict
from .._intake.transcript import Transcript
from .._text.sentences import Range
from ._protocol import Challenge

_CONFLICTS = TypeAdapter(list[Conflict | None])
_BUSY = 429
_SECONDS_TO_CONNECT, _SECONDS_REMEMBERED = 3, 30


class RemoteJudge:
    """`token` is by default that in PROVENANCE_GUARD_TOKEN. A busy service is asked again until `timeout`."""

    def __init__(self, url: str, token: str | None = None, *, timeout: float = 60.0) -> None:
        parts = urlsplit(url)
        if parts.scheme.lower() not in ("http", "https") or not parts.hostname or parts.username:
            raise ConfigError("A judge's URL is like http://127.0.0.1:8000, with the token given apart.")
        self.name, self._timeout = url.rstrip("/"), timeout
        token = token or os.environ.get("PROVENANCE_GUARD_TOKEN", "").strip()
        self._headers = {"Content-Type": "application/json"} | (
            {"Authorization": f"Bearer {token}"} if token else {}
        )
        self._about = cached(TTLCache(1, _SECONDS_REMEMBERED), lock=threading.Lock())(self._ask_about)
        # By process: a forked web worker must not share its parent's connections.
        self._client = cached(dict[int, Any](), lambda: os.getpid(), threading.Lock())(self._connect)

    @property
    def revision(self) -> str:
        return str(self._about().get("revision", ""))

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(self._about().get("models", ()))

    def judge(self, claims: Sequence[str], transcript: Transcript) -> list[Verdict]:
        return list(map(Verdict.model_validate, self._post("support", claims=claims, transcript=transcript)))

    def revise(self, challenges: Sequence[Challenge], transcript: Transcript) -> list[Conflict | None]:
        return _CONFLICTS.validate_python(self._post("revise", challenges=challenges, transcript=transcript))

    def implies(self, pairs: Sequence[tuple[str, str]]) -> list[bool]:
        return list(self._post("implies", pairs=pairs))

    def stretches(self, reply: str) -> list[Range]:
        """Where a reply makes claims about the user."""
        return [(start, end) for start, end in self._post("stretches", reply=reply)]

    def _connect(self) -> Any:
        import httpx

        timeout = httpx.Timeout(self._timeout, connect=_SECONDS_TO_CONNECT)
        # A proxy for the internet cannot reach this machine's loopback, and must not see users' words.
        return httpx.Client(headers=self._headers, timeout=timeout, trust_env=self.name.startswith("https"))

    def _ask_about(self) -> dict[str, Any]:
        """Nothing while the service is down, so that an app can start before it."""
        with suppress(JudgeError):
            return dict(self._request("GET", "", None))
        return {}

    def _post(self, step: str, **body: object) -> Any:
        return self._request("POST", f"/{step}", to_json(body))

    def _request(self, method: str, path: str, content: bytes | None) -> Any:
        retrying = Retrying(
            retry=retry_if_result(lambda response: response.status_code == _BUSY),
            wait=wait_random_exponential(0.1, 2),
            stop=stop_after_delay(self._timeout),
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        try:
            response = retrying(
                self._client().request, method, f"{self.name}/v1/judge{path}", content=content
            )
            if response.is_success:
                return response.json()
        except Exception as error:
            raise JudgeError(f"{self.name} did not answer: {describe(error)}") from None
        raise JudgeError(f"{self.name} answered {response.status_code}: {response.text[:200]}")
