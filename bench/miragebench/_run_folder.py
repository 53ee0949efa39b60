"""A run on disk. Logs are only appended to, so a killed run loses at most the line being written."""

import hashlib
import json
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic_core import to_jsonable_python

from provenance_guard import InputError
from provenance_guard.formats.terminal import progress

FORMAT = 1

Row = dict[str, Any]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._writing = threading.Lock()

    @classmethod
    def existing(cls, path: Path) -> "RunFolder":
        folder = cls(path)
        if not (path / "config.json").is_file():
            raise InputError(f"{path} is not a run folder: it has no config.json.")
        if folder.config.get("format", 0) > FORMAT:
            raise InputError(f"{path} is from a newer release. Upgrade provenance-guard.")
        if "command" not in folder.config:
            raise InputError(f"{path} is not a run folder: its config.json is another program's.")
        return folder

    @classmethod
    @contextmanager
    def started(cls, path: Path, config: Mapping[str, Any]) -> Iterator["RunFolder"]:
        """Starts a run, or resumes one with the same config."""
        config = to_jsonable_python(config)
        if (path / "config.json").exists():
            before = cls.existing(path).config
            if changed := [name for name in config if before.get(name) != config[name]]:
                was, now = (json.dumps(side.get(changed[0]))[:80] for side in (before, config))
                raise InputError(f"{path} holds a run with {changed[0]} {was}, not {now}. Use another --out.")
        elif path.is_file() or any(found.name != ".lock" for found in path.glob("*")):
            raise InputError(f"{path} is not empty and holds no run. Use another --out.")
        path.mkdir(parents=True, exist_ok=True)
        folder = cls(path)
        try:
            lock = FileLock(path / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another process is running in {path}.") from None
        with lock:
            if not (path / "config.json").exists():
                folder.save(
                    "config.json",
                    {"format": FORMAT, "release": metadata.version("provenance-guard"), **config},
                )
            yield folder

    @property
    def config(self) -> Row:
        return self.load("config.json")

    def load(self, name: str) -> Row:
        path = self.path / name
        try:
            return dict(json.loads(path.read_bytes())) if path.exists() else {}
        except (ValueError, TypeError):
            raise InputError(f"{path} is not valid JSON.") from None

    def save(self, name: str, value: object) -> None:
        partial = self.path / f"{name}.part"
        partial.write_text(json.dumps(to_jsonable_python(value), indent=1) + "\n", "utf-8")
        partial.replace(self.path / name)

    def read(self, log: str) -> Iterator[Row]:
        path = self.path / f"{log}.jsonl"
        for line in path.read_bytes().splitlines() if path.exists() else ():
            try:
                yield json.loads(line)
            except ValueError:
                continue  # cut short by a kill; its work is done again

    def append(self, log: str, row: Mapping[str, Any]) -> None:
        path = self.path / f"{log}.jsonl"
        path.parent.mkdir(exist_ok=True)
        with self._writing, path.open("a+b") as file:
            if file.tell():
                file.seek(-1, 2)
                file.write(b"" if file.read(1) == b"\n" else b"\n")
            file.write(json.dumps(row).encode() + b"\n")

    def results(self, log: str = "results") -> dict[str, Row]:
        """The latest result of each unit of work, in a fixed order."""
        return dict(sorted({row["unit"]: row for row in self.read(log)}.items()))

    def done(self, log: str = "results") -> dict[str, Row]:
        """The results that stand. One with a failed call is to be done again."""
        rows = self.results(log).items()
        return {unit: row for unit, row in rows if all(p["kind"] != "failed" for p in row["problems"])}

    def work(
        self, units: Mapping[str, Callable[[], Row]], title: str, threads: int, log: str = "results"
    ) -> None:
        """Does the units that are not done."""
        done = self.done(log)
        todo = {unit: do for unit, do in units.items() if unit not in done}
        pool = ThreadPoolExecutor(threads)
        try:
            futures = [
                pool.submit(lambda u: self.append(log, {"unit": u, **todo[u]()}), unit) for unit in todo
            ]
            with progress(title, len(units), len(units) - len(todo)) as advance:
                for future in as_completed(futures):
                    future.result()
                    advance()
        finally:
            pool.shutdown(cancel_futures=True)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(to_jsonable_python(value), sort_keys=True).encode()).hexdigest()[:16]
