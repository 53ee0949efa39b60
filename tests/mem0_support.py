import asyncio
import inspect
import sqlite3
import subprocess
from contextlib import closing

from mem0 import AsyncMemory, Memory

from provenance_guard import Guard
from provenance_guard_mem0 import AsyncGuardedMemory, GuardedMemory, LocalEmbeddings

ANA = {"user_id": "ana"}


def user(content, **fields):
    return {"role": "user", "content": content, **fields}


def assistant(content):
    return {"role": "assistant", "content": content}


def system(content):
    return {"role": "system", "content": content}


def texts(items):
    items = items["results"] if isinstance(items, dict) else items
    return [item["memory"] if isinstance(item, dict) else item.text for item in items]


def mem0_config(folder, url, collection="mem0", **llm):
    folder.mkdir(exist_ok=True)
    client = {"api_key": "sk-scripted-secret", "openai_base_url": url}
    vectors = {"path": str(folder / "qdrant"), "embedding_model_dims": 384, "collection_name": collection}
    return {
        "llm": {"provider": "openai", "config": {"model": "scripted-extractor", **client, **llm}},
        "embedder": {"provider": "openai", "config": client},
        "vector_store": {"provider": "qdrant", "config": vectors},
        "history_db_path": str(folder / "history.db"),
    }


class Driver:
    """Calls a sync or async memory alike, and scripts its extractor."""

    def __init__(self, memory, chat):
        self.memory, self._chat = memory, chat

    def __getattr__(self, name):
        attribute = getattr(self.memory, name)
        if not inspect.iscoroutinefunction(attribute):
            return attribute
        return lambda *args, **kwargs: asyncio.run(attribute(*args, **kwargs))

    def extract(self, messages, *proposed, **options):
        """An add for which the extractor proposes these texts. The scope is Ana unless one is given."""
        self._chat.replies.append({"memory": [{"text": text, "attributed_to": "user"} for text in proposed]})
        scoped = {"user_id", "agent_id", "run_id"} & options.keys()
        return self.add(messages, **options, **({} if scoped else ANA))

    def stored(self, **filters):
        return sorted(texts(self.get_all(filters=filters or ANA, top_k=1000)))

    def history_text(self):
        with closing(sqlite3.connect(self.memory.config.history_db_path)) as db:
            return str(db.execute("SELECT old_memory, new_memory FROM history").fetchall())


class Harness:
    def __init__(self, folder, chat, *, asynchronous):
        self.folder, self.chat, self.asynchronous = folder, chat, asynchronous
        self._made = 0

    def bare(self, **config):
        self._made += 1
        settings = mem0_config(self.folder / f"mem{self._made}", self.chat.url, **config)
        memory = (AsyncMemory if self.asynchronous else Memory).from_config(settings)
        memory.embedding_model = LocalEmbeddings()
        return Driver(memory, self.chat)

    def guarded(self, judge="local", policy=None, *, guard=None, bare=None, **config):
        wrapper = AsyncGuardedMemory if self.asynchronous else GuardedMemory
        inner = (bare or self.bare(**config)).memory
        return Driver(wrapper(inner, guard or Guard(judge, policy=policy)), self.chat)


class Unreliable:
    """Qdrant with the habits of some other vector stores: a `cap` on lists, and silence when it is `down`."""

    def __init__(self, store):
        self._store, self.cap, self.down = store, None, False

    def list(self, filters=None, top_k=100):
        most = 0 if self.down else top_k if self.cap is None else min(top_k, self.cap)
        return self._store.list(filters=filters, top_k=most) if most else [[]]

    def get(self, vector_id):
        return None if self.down else self._store.get(vector_id=vector_id)

    def __getattr__(self, name):
        if name in ("is_local", "client"):
            raise AttributeError(name)
        return (lambda *_, **__: None) if self.down else getattr(self._store, name)


def bytes_under(folder):
    """Read by another process: closing a file would drop this one's SQLite locks on it."""
    files = [path for path in folder.rglob("*") if path.is_file() and path.stat().st_size]
    return subprocess.run(["cat", "/dev/null", *files], capture_output=True, check=True).stdout.decode(
        "latin-1"
    )
