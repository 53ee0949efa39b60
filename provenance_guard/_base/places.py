"""Tells one store from another, without keeping its config."""

import hashlib
import itertools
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
_of_objects: dict[int, str] = {}


def place_of(kind: str, settings: Mapping[str, object], store: object = None) -> str:
    """A digest of those of a store's settings that say where it is.

    If none does, a `store` object is told from the others of its kind by the order in which they were made.
    """
    found = sorted(
        (name, os.path.realpath(value) if re.search("path|directory", name) else _CREDENTIALS.sub("", value))
        for name, given in settings.items()
        if given and isinstance(given, str | int | os.PathLike) and _LOCATES.search(name)
        for value in [str(given)]
    )
    if found or store is None:
        return hashlib.sha256(repr((kind, found)).encode()).hexdigest()[:16]
    nth = (place_of(f"{kind} {number}", {}) for number in itertools.count())
    return _kept(store, next(place for place in nth if place not in _of_objects.values()))


def place_in_memory(store: object) -> str:
    """For a store that lasts as long as its object."""
    return _kept(store, f"{_machine()} {os.getpid()} {uuid.uuid4().hex}")


def is_gone(place: str) -> bool:
    """Whether it was an object that no longer exists."""
    import psutil

    machine, *rest = place.split()
    if not rest or machine != _machine():
        return False
    pid = int(rest[0])
    return place not in _of_objects.values() if pid == os.getpid() else not psutil.pid_exists(pid)


def _kept(store: object, place: str) -> str:
    if id(store) not in _of_objects:
        weakref.finalize(store, _of_objects.pop, id(store), None)
    return _of_objects.setdefault(id(store), place)


def _machine() -> str:
    return place_of("machine", {"host": socket.gethostname()})
