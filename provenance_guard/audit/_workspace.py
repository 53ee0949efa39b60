"""An audit's inputs and findings, kept on disk by user, so that memory holds one user at a time."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime

from pydantic_core import to_json

from .._base.backend import Existing
from .._base.scope import Scope
from .._intake.messages import MAX_MESSAGES, storable
from .._ledger.spool import Spool
from ._findings import Finding
from ._inputs import Part


class Workspace(Spool):
    def load(self, memories: Iterable[tuple[str | int, Existing]], parts: Iterable[Part]) -> None:
        self.fill(
            (
                (
                    storable(m.scope.owner),
                    to_json(
                        [
                            id,
                            m.scope.ids | {"tenant": m.scope.tenant},
                            m.store_id,
                            storable(m.text),
                            m.payload,
                        ],
                        fallback=str,
                    ),
                )
                for id, m in memories
            ),
            self._filed(parts),
        )

    def _filed(self, parts: Iterable[Part]) -> Iterator[tuple[str, str]]:
        """A transcript that names no tenant is a tenant's user's only if nobody else has that id."""
        namesakes = defaultdict(list)
        for owner in self.counts:
            namesakes[replace(Scope.of("", owner), tenant=None).owner].append(owner)
        for part in parts:
            owners = namesakes.get(owner := storable(part.owner), [])
            yield owners[0] if len(owners) == 1 else owner, json.dumps(part)

    def memories(self, owner: str) -> list[tuple[str | int, Existing]]:
        return [
            (id, Existing(Scope(**ids), *rest))
            for id, ids, *rest in map(json.loads, self.read("memory", owner))
        ]

    def transcripts(self, owner: str) -> list[Part]:
        """With neighbouring loose messages joined into their conversations."""
        parts = [Part(*json.loads(value)) for value in self.read("part", owner)]
        if all(part.loose and part.messages[0]["observed_at"] for part in parts):
            # Times say what came later, so the rows may be in any order.
            parts.sort(key=lambda p: (p.conversation, datetime.fromisoformat(p.messages[0]["observed_at"])))
        joined: list[Part] = []
        for part in parts:
            last = joined[-1] if joined and joined[-1].loose and part.loose else None
            if last and last.conversation == part.conversation and len(last.messages) < MAX_MESSAGES:
                last.messages.extend(part.messages)
            else:
                joined.append(part)
        return joined

    def inputs_digest(self, owner: str, setting: str) -> str:
        texts = [[id, memory.scope.ids, memory.text] for id, memory in self.memories(owner)]
        return hashlib.sha256(
            "".join([setting, json.dumps(texts), *self.read("part", owner)]).encode()
        ).hexdigest()

    def save(self, owner: str, inputs: str, findings: list[Finding]) -> None:
        """A user on whom the judge failed is not done."""
        done = "" if any(finding.failed for finding in findings) else inputs
        self.keep_findings(owner, done, [finding.model_dump_json() for finding in findings])

    def findings(self, owner: str | None = None) -> Iterator[Finding]:
        return map(Finding.model_validate_json, self.read_findings(owner))
