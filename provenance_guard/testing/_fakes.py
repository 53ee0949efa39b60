"""A fake judge and a fake store, for testing code that uses the guard without loading a model."""

import uuid
from collections.abc import Mapping, Sequence

from .._base.backend import Entry, Written
from .._base.values import Label, Verdict
from .._intake.transcript import Transcript


class ScriptedJudge:
    """Gives a claim its listed label, else `default`, and quotes the latest turn. It retires nothing."""

    name = "scripted"

    def __init__(
        self, labels: Mapping[str, Label | str] | None = None, default: Label | str = Label.GROUNDED
    ) -> None:
        self.labels = dict(labels or {})
        self.default = default
        self.error: Exception | None = None
        """Set it to make the judge fail."""
        self.calls: list[list[str]] = []

    def judge(self, claims: Sequence[str], transcript: Transcript) -> list[Verdict]:
        self.calls.append(list(claims))
        if self.error:
            raise self.error
        latest = transcript.spoken()[-1]
        quote = transcript.span(latest, *next(transcript.messages[latest].own_ranges()))
        verdicts = [
            Verdict(claim=c, label=Label(self.labels.get(c, self.default)), reason="Scripted.")
            for c in claims
        ]
        return [
            v.model_copy(update={"score": 1.0, "evidence": [quote]}) if v.supported else v for v in verdicts
        ]


class DictBackend:
    """A store in a dict, from store id to the entry written there."""

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}

    @property
    def texts(self) -> list[str]:
        return [entry.record.text for entry in self.entries.values()]

    def write(self, entry: Entry) -> Written:
        store_id = self._place_of(entry) or entry.record.store_id or uuid.uuid4().hex
        before = self.entries.get(store_id)
        self.entries[store_id] = entry
        return Written(store_id, changed=before is None or before.record.text != entry.record.text)

    def remove(self, entry: Entry) -> None:
        if store_id := self._place_of(entry):
            del self.entries[store_id]

    def erase(self, user_id: str, store_ids: Sequence[str]) -> None:
        for store_id in store_ids:
            self.entries.pop(store_id, None)

    def _place_of(self, entry: Entry) -> str | None:
        return next((id for id, held in self.entries.items() if held.record.id == entry.record.id), None)
