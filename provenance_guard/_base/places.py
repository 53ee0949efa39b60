"""Tells one store from another, without keeping its config."""

import hashlib
import os
import re
import socket
import uuid
import weakref
from collections.abc import Mapping

_LOCATES = re.compile(
    r"path|host|port|url|uri|endpoint|connection_string|conninfo|db_?name|database|keyspace|collection|table"
    r"|index_name|bucket|project|region|namespace|directory"
)
_CREDENTIALS = re.compile(r"(?<=//)[^/]*@|\?.*|\b(?:password|user)=\S*")
_in_memory: dict[int, str] = {}


def place_of(kind: str, settings: Mapping[str, object]) -> str:
    """A digest of those of a store's settings that say where it is."""
    found = sorted(
        (name, os.path.realpath(value) if re.search("path|directory", name) else _CREDENTIALS.sub("", value))
        for name, given in settings.items()
        if given and isinstance(given, str | int | os.PathLike) and _LOCATES.search(name)
        for value in [str(given)]
    )
    return hashlib.sha256(repr((kind, found)).encode()).hexdigest()[:16]


def place_in_memory(store: object) -> str:
    """For a store that lasts as long as its object."""
    if id(store) not in _in_memory:
        weakref.finalize(store, _in_memory.pop, id(store), None)
    return _in_memory.setdefault(id(store), f"{_machine()} {os.getpid()} {uuid.uuid4().hex}")


def is_gone(place: str) -> bool:
    """Whether it was in the memory of a process that has ended."""
    import psutil

    machine, *rest = place.split()
    return bool(rest) and machine == _machine() and not psutil.pid_exists(int(rest[0]))


def _machine() -> str:
    return place_of("machine", {"host": socket.gethostname()})
