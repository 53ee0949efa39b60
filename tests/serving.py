"""Runs the product's web applications on loopback."""

import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import uvicorn

COMMAND = Path(sys.executable).with_name("provenance-guard")


@contextmanager
def in_thread(app):
    """Gives the address."""
    server = uvicorn.Server(uvicorn.Config(app, port=0, log_level="error", timeout_graceful_shutdown=1))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    while not server.started:
        assert thread.is_alive()
        time.sleep(0.01)
    try:
        yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()


@contextmanager
def in_process(*arguments, **options):
    """Runs a command that prints its address, and gives that. It ends with SIGKILL."""
    with subprocess.Popen(
        [COMMAND, *map(str, arguments)], stdout=subprocess.PIPE, text=True, **options
    ) as process:
        try:
            address = process.stdout.readline().strip()
            assert address, "it did not start"
            yield address
        finally:
            process.kill()
