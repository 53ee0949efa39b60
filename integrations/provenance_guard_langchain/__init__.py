"""provenance-guard for LangChain and LangGraph."""

import importlib.util

if importlib.util.find_spec("langchain") is None:
    raise ImportError("This package needs LangChain. Install provenance-guard with its [langchain] extra.")

from ._evidence import Evidence
from ._middleware import ProvenanceMiddleware
from ._store import GuardedStore
from ._vector_store import GuardedVectorStore

__all__ = ["Evidence", "GuardedStore", "GuardedVectorStore", "ProvenanceMiddleware"]
