"""The review pages, as served over HTTP, with a large ledger and one a hundredth of its size."""

import subprocess
import sys
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urljoin

from provenance_guard import GuardError

from .measure import Comparison, interleaved
from .production import filled_memory

_PAGES = {
    "users": "/",
    "a user's memories": "/memories?user=user:filler0",
    "all memories, first page": "/memories",
    "all memories, last page": "/memories?before=51",
    # With no match, a search has to read every record.
    "a search with no match": "/memories?q=zeppelin",
    "doubts": "/doubts",
}


def compare(folder: Path, records: int = 100_000, rounds: int = 20) -> list[Comparison]:
    sizes = records, records // 100
    with ExitStack() as stack:
        servers = [stack.enter_context(_served(folder / f"review{size}", size)) for size in sizes]
        times = {
            name: interleaved([partial(load, path) for load in servers], rounds)
            for name, path in _PAGES.items()
        }
    return [
        Comparison(f"Review, {name}, {records:,} records", "ms", many, f"{sizes[1]:,}", few, rounds)
        for name, (many, few) in times.items()
    ]


@contextmanager
def _served(folder: Path, records: int) -> Iterator[Callable[[str, int], bytes]]:
    """Starts `provenance-guard review` on a new ledger, and gives a function that loads a page."""
    with filled_memory(folder, records):
        ledger = str(folder / "ledger.db")
    command = [sys.executable, "-c", "from provenance_guard._cli import main; main()", "review"]
    with subprocess.Popen([*command, "--ledger", ledger], stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(iter(server.stdout or ()), "").strip()
            if not address:
                raise GuardError("The review page did not start.")
            browser = urllib.request.build_opener(
                urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
            )
            browser.open(address).close()

            def load(path: str, _round: int) -> bytes:
                with browser.open(urljoin(address, path)) as page:
                    return bytes(page.read())

            yield load
        finally:
            server.terminate()
