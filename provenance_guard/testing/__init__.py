"""Fakes for testing code that uses the guard, and the contracts that your own store or judge must meet."""

from ._contracts import JudgeContract, StoreContract
from ._fakes import DictBackend, ScriptedJudge

__all__ = ["DictBackend", "JudgeContract", "ScriptedJudge", "StoreContract"]
