"""What the address bar gives a page."""

from flask import request


def argument(name: str) -> str:
    return request.args.get(name, "").replace("\0", "").strip()
