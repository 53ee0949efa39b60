"""Real Mem0 on embedded Qdrant and local embeddings, kept in one folder."""

import logging
import threading
import warnings
from pathlib import Path
from typing import Any

_making = threading.Lock()


def local_mem0(folder: Path) -> Any:
    import provenance_guard_mem0

    logging.getLogger("mem0").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", "Payload indexes have no effect")
    with _making:
        return provenance_guard_mem0.local_mem0(folder)
