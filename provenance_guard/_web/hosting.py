"""Runs a web application until it is stopped."""

import ipaddress
import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp

from .._base.errors import GuardError

LOOPBACK = "127.0.0.1"
_SECONDS_TO_FINISH = 20


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host.lower() == "localhost"


def names_loopback(host_header: str) -> bool:
    """A foreign name that resolves to this machine would make another site's page same-origin with ours."""
    return is_loopback(host_header) or is_loopback(host_header.rpartition(":")[0])


def host(app: ASGIApp, address: str, port: int, listening: Callable[[str], None]) -> None:
    """`listening` is given the URL. Port 0 takes any free one."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        listener = socket.create_server((address, port), family=family, backlog=1024)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise GuardError(
            f"Cannot listen on port {port} of {address}: {cause}. Choose another with --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listening(f"http://{f'[{address}]' if ':' in address else address}:{listener.getsockname()[1]}")
    # Addresses hold user ids and tokens, so requests are not logged.
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, timeout_graceful_shutdown=_SECONDS_TO_FINISH
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
