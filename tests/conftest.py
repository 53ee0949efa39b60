import os
import shutil
import sys
import tempfile

# Mem0 and litellm read these when they are imported.
_mem0_dir = tempfile.TemporaryDirectory(prefix="mem0-")
os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=_mem0_dir.name, LITELLM_LOCAL_MODEL_COST_MAP="True")

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

from chat_server import ChatServer  # noqa: E402
from hosted_server import HostedServer  # noqa: E402
from mem0_support import Harness  # noqa: E402
from postgres_server import PostgresServer  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("PROVENANCE_GUARD_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def chat():
    with ChatServer() as server:
        yield server


@pytest.fixture
def hosted():
    with HostedServer() as server:
        yield server


@pytest.fixture(params=["sync", "async"])
def mem(request, tmp_path, chat):
    """Makes real Mem0 memories whose extractor is the loopback server."""
    return Harness(tmp_path, chat, asynchronous=request.param == "async")


@pytest.fixture
def sync_mem(tmp_path, chat):
    return Harness(tmp_path, chat, asynchronous=False)


def _command(main, monkeypatch, capsys):
    def run(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["command", *map(str, arguments)])
        monkeypatch.setenv("MEM0_DIR", os.environ["MEM0_DIR"])  # so that it is put back
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = capsys.readouterr()
        assert stopped.value.code == code, printed.err
        return printed

    return run


@pytest.fixture
def cli(monkeypatch, capsys):
    from provenance_guard._cli import main

    return _command(main, monkeypatch, capsys)


@pytest.fixture
def bench(monkeypatch, capsys):
    from miragebench._cli import main

    return _command(main, monkeypatch, capsys)


def missing(reason):
    """Skips for lack of a program, except in CI, which installs them all."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        missing("needs Chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser.new_page()
        browser.close()


@pytest.fixture(scope="session")
def postgres():
    if not shutil.which("pg_ctl"):
        missing("needs PostgreSQL 15 or later: put the folder with pg_ctl on PATH")
    with PostgresServer() as server:
        yield server


@pytest.fixture
def pgvector(postgres):
    """The URL of a new database in which Mem0 can keep vectors."""
    if not postgres.has_extension("vector"):
        missing("needs a PostgreSQL with pgvector first on PATH")
    return postgres.new_database()


@pytest.fixture(params=["sqlite", "postgres"])
def ledger(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "ledger.db")
    return request.getfixturevalue("postgres").new_database()
