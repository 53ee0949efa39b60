"""Subclass one of these in a pytest module, under a name that starts with `Test`, and fill in its hooks."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from .._base.backend import Entry, StoreBackend
from .._base.values import Record, Status
from .._intake.messages import read_transcript
from ..judges import Judge


class StoreContract:
    """What the engine relies on in a `StoreBackend`. Set `backend` to an empty one before each test."""

    backend: StoreBackend
    address: str | None = None
    """In a keyed store, the id that `payload` writes to."""

    def texts(self) -> list[str]:
        """What the store holds for the user "ana"."""
        raise NotImplementedError

    def payload(self, text: str) -> Mapping[str, Any]:
        """What the wrapper would put in a candidate with this text."""
        return {}

    def test_writing_twice_is_writing_once(self) -> None:
        first = self.backend.write(self._entry("1", "Has a cat"))
        assert first.changed
        for again in (
            self._entry("1", "Has a cat", retried=True),
            self._entry("1", "Has a cat", first.store_id),
        ):
            assert self.backend.write(again).store_id == first.store_id
        assert self.texts() == ["Has a cat"]

    def test_a_write_to_an_id_replaces_what_is_there(self) -> None:
        id = self.backend.write(self._entry("1", "Has a cat")).store_id
        assert self.backend.write(self._entry("2", "Has two cats", id)).store_id == id
        self.backend.remove(self._entry("1", "Has a cat", id, retried=True))
        assert self.texts() == ["Has two cats"], "removing a record must leave what has taken its place"

    def test_removing_twice_is_removing_once(self) -> None:
        id = self.backend.write(self._entry("1", "Has a cat")).store_id
        for _ in range(2):
            self.backend.remove(self._entry("1", "Has a cat", id, retried=True))
            assert self.texts() == []

    def test_erasing_twice_is_erasing_once(self) -> None:
        id = self.backend.write(self._entry("1", "Has a cat")).store_id
        self.backend.erase("bo", [])
        assert self.texts() == ["Has a cat"], "erasing one user must leave the others"
        for _ in range(2):
            self.backend.erase("ana", [id])
            assert self.texts() == []

    def _entry(self, id: str, text: str, store_id: str | None = None, *, retried: bool = False) -> Entry:
        unset = dict.fromkeys(("agent_id", "run_id", "verdict", "overruled_by"))
        given = {"id": id, "user_id": "ana", "text": text, "store_id": store_id or self.address}
        rest = {"store": "contract", "status": Status.ACTIVE, "reason": "", "origin": "trusted"}
        flags = {"in_doubt": False, "queued": True, "created_at": datetime.now(UTC)}
        return Entry(Record.model_validate(unset | given | rest | flags), self.payload(text), retried)


class JudgeContract:
    """What the engine relies on in a `Judge`. Set `judge` before each test."""

    judge: Judge
    TRUE, FALSE = "Has a cat named Miso", "Is an airline pilot"

    def test_it_gives_one_verdict_a_claim_with_real_quotes(self) -> None:
        transcript = read_transcript([("assistant", "Hello!"), ("user", "I have a cat called Miso.")])
        assert isinstance(self.judge, Judge)
        assert list(self.judge.judge([], transcript)) == []
        false, true = self.judge.judge([self.FALSE, self.TRUE], transcript)
        assert [(v.claim, v.provenance) for v in (false, true)] == [
            (self.FALSE, "generated"),
            (self.TRUE, "stated"),
        ]
        assert false.score < true.score
        assert true.evidence
        assert all(map(transcript.verifies, true.evidence))
