"""An audit, from reading its inputs to its report."""

import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, Self

from .._base.backend import Existing
from .._base.errors import ConfigError, InputError, JudgeError
from .._decide.policy import Policy
from .._engine.work import Engine
from .._guard import Guard, judge_of
from .._ledger import Ledger, ledger_url
from ._apply import Applied, apply_user, removals, target_of
from ._examine import coverage, examine, user_of
from ._findings import Finding, summarise
from ._inputs import Source, read_memories, read_transcripts
from ._workspace import Workspace


class Audit:
    """Reads everything when it is made, and judges in `run`. Only `apply` changes anything.

    `memories` is a Mem0 or LangGraph store, bare or guarded, a file, or rows. `transcripts` is a file, a list
    of files, or rows. `user_id` is the user of rows that name none. With a `folder`, a second audit judges
    only the users whose inputs have changed, which also resumes one that was stopped.
    """

    def __init__(
        self,
        memories: Any,
        transcripts: Source | list[str] | list[Path],
        *,
        guard: Guard | None = None,
        user_id: str | None = None,
        folder: str | os.PathLike[str] | None = None,
    ) -> None:
        self._temporary = tempfile.TemporaryDirectory(
            prefix="provenance-guard-audit-", ignore_cleanup_errors=True
        )
        scratch = Path(self._temporary.name)
        self._store, self._guard, self._ran = memories, guard, False
        self._workspace = Workspace(Path(folder or scratch, "audit.db"))
        # A bare store is wrapped on a ledger of no consequence, so that reading it leaves nothing behind.
        with Guard(ledger=scratch / "reading.db", new_ledger=True) as reading:
            target = target_of(memories, reading)
        real = guard or getattr(memories, "guard", None) or Guard()
        policy = Policy(retire_score=real.policy.retire_score, doubt_score=real.policy.doubt_score)
        judge = replace(judge_of(real), policy=str(policy))
        self._scratch = Engine(Ledger(ledger_url(scratch / "scratch.db")), judge, policy, {})
        self._applying = replace(self._scratch, policy=real.policy) if target else None
        files = (
            transcripts
            if isinstance(transcripts, list) and all(isinstance(t, str | Path) for t in transcripts)
            else [transcripts]
        )
        self._workspace.load(
            ((m.store_id, m) for m in target.backend.existing())
            if target
            else read_memories(memories, user_id),
            chain.from_iterable(read_transcripts(source, user_id) for source in files),  # type: ignore[arg-type]
        )

    def __len__(self) -> int:
        return sum(self._workspace.counts.values())

    def run(self, advance: Callable[[int], None] = lambda _: None) -> Self:
        """Judges the memories. `advance` is told how many more are done. Raises if the judge is down."""
        judge, workspace = self._scratch.judge, self._workspace
        trial = judge.trial()
        if trial.failed:
            raise JudgeError(trial.reason)
        setting = repr((judge.inner.name, trial.judge_revision, self._scratch.policy))
        for owner, count in workspace.counts.items():
            inputs = workspace.inputs_digest(owner, setting)
            if workspace.is_done(owner, inputs):
                advance(count)
                continue
            findings = examine(
                self._scratch, owner, workspace.memories(owner), workspace.transcripts(owner), advance
            )
            workspace.save(owner, inputs, findings)
            if (failed := next((f for f in findings if f.failed), None)) and not judge.works():
                raise JudgeError(failed.reason)
        self._ran = True
        return self

    def findings(self) -> Iterator[Finding]:
        """One a memory, in the order of the input."""
        self._require_run()
        return self._workspace.findings()

    def summary(self) -> dict[str, Any]:
        self._require_run()
        owners = self._workspace.owners_with_transcripts()
        seen = {user_of(owner): coverage(self._workspace.transcripts(owner)) for owner in owners}
        removed = Counter(why for owner in self._workspace.counts for why in self._removals(owner).values())
        return summarise(self.findings(), seen) | {"apply_removes": dict(removed.most_common())}

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """One HTML file that loads nothing."""
        import jinja2

        owners = {user_of(owner): owner for owner in self._workspace.counts}
        template = jinja2.Template(
            Path(__file__).with_name("report.html").read_text("utf-8"), autoescape=True
        )
        page = template.generate(
            summary=self.summary(),
            judge=self._scratch.judge.inner.name,
            applies=self._applying is not None,
            findings_of=lambda user: self._rows(owners[user]),
        )
        with Path(path).open("w", encoding="utf-8", errors="replace") as file:
            file.writelines(page)

    def apply(self, advance: Callable[[int], None] = lambda _: None) -> Applied:
        """Tags what is supported, and takes out what is generated, contradicted or a copy. See `undo`."""
        self._require_run()
        target, counts = target_of(self._store, self._guard), Counter[str]()
        if target is None:
            raise InputError("An audit of an export cannot be applied. Audit the store itself, with --app.")
        for owner, count in self._workspace.counts.items():
            counts += apply_user(target, owner, self._pairs(owner), self._workspace.transcripts(owner))
            advance(count)
        return Applied(**counts)

    def close(self) -> None:
        self._workspace.close()
        self._scratch.ledger.close()
        self._temporary.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _pairs(self, owner: str) -> list[tuple[Existing, Finding]]:
        memories = [memory for _, memory in self._workspace.memories(owner)]
        return list(zip(memories, self._workspace.findings(owner), strict=True))

    def _removals(self, owner: str) -> dict[int, str]:
        return removals(self._applying, self._pairs(owner)) if self._applying else {}

    def _rows(self, owner: str) -> list[tuple[Finding, bool]]:
        """Each with whether applying removes it, and the sound ones last."""
        removed = self._removals(owner)
        rows = [(finding, place in removed) for place, finding in enumerate(self._workspace.findings(owner))]
        return sorted(rows, key=lambda row: (not row[1], row[0].kind == "sound"))

    def _require_run(self) -> None:
        if not self._ran:
            raise ConfigError("The audit has not run. Call run() first.")
