"""Checks the memories that a store already holds against what its users said."""

from ._apply import Applied, undo
from ._audit import Audit
from ._findings import Finding

__all__ = ["Applied", "Audit", "Finding", "undo"]
