"""Benchmarks of over-inference in assistant memory, and of the guard. The command is `miragebench`."""

from ._api import accum, tasks
from ._mirage.apps import App
from ._mirage.runs import Options

__all__ = ["App", "Options", "accum", "tasks"]
