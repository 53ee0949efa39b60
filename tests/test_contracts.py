"""One contract for every judge, and one for every store backend."""

import json

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.vectorstores import InMemoryVectorStore
from langgraph.store.base import PutOp
from langgraph.store.memory import InMemoryStore
from mem0 import MemoryClient

from mem0_support import ANA, texts
from provenance_guard import Guard
from provenance_guard.judges import CascadeJudge, LLMJudge, LocalJudge
from provenance_guard.testing import DictBackend, JudgeContract, ScriptedJudge, StoreContract
from provenance_guard_langchain import GuardedStore
from provenance_guard_langchain._fields import Reader
from provenance_guard_langchain._items import field_id
from provenance_guard_langchain._vector_store import Documents
from provenance_guard_mem0._backend import Mem0Backend
from provenance_guard_mem0._hosted.backend import HostedBackend
from provenance_guard_mem0._views import Views

TRUE, FALSE = JudgeContract.TRUE, JudgeContract.FALSE


def scripted_llm(chat):
    def answer(request):
        quotes = [{"message": 1, "text": "a cat called Miso"}]
        return {
            "verdicts": [
                {"id": c["id"], "reason": "r", "support": 0.9, "quotes": quotes}
                | {"label": "grounded" if c["text"] == TRUE else "fabricated"}
                for c in json.loads(request["messages"][1]["content"])["claims"]
            ]
        }

    chat.default = answer
    return LLMJudge("openai/scripted-judge", api_base=chat.url, api_key="unused")


JUDGES = {
    "local": lambda _: LocalJudge(),
    "llm": scripted_llm,
    "cascade": lambda chat: CascadeJudge(scripted_llm(chat), unsure=(0, 1)),
    "scripted": lambda _: ScriptedJudge({FALSE: "fabricated"}),
}


class TestJudges(JudgeContract):
    @pytest.fixture(autouse=True, params=JUDGES)
    def each(self, request, chat):
        self.judge = JUDGES[request.param](chat)


class TestDict(StoreContract):
    def setup_method(self):
        self.backend = DictBackend()

    def texts(self):
        return self.backend.texts


class TestMem0(StoreContract):
    @pytest.fixture(autouse=True)
    def each(self, mem):
        bare = mem.bare()
        self.backend, self.texts = Mem0Backend(Views(bare.memory)), bare.stored

    def payload(self, text):
        return {"metadata": {}, "message": {"role": "user"}}


class TestHostedMem0(StoreContract):
    @pytest.fixture(autouse=True)
    def each(self, hosted):
        self.client = MemoryClient(api_key="unused", host=hosted.host)
        self.backend = HostedBackend(self.client)

    def texts(self):
        return texts(self.client.get_all(filters=ANA))

    def payload(self, text):
        return ANA


class TestLangGraph(StoreContract):
    place = ("memories", "ana")

    def setup_method(self):
        self.store = GuardedStore(InMemoryStore(), Guard(ScriptedJudge(), "sqlite://"))
        self.backend = self.store._items
        self.address = field_id(self.place, "k", *Reader(()).fields({"content": "x"}).values())

    def texts(self):
        return [item.value["content"] for item in self.store.search(self.place)]

    def payload(self, text):
        value = {"content": text}
        return self.backend.payloads(PutOp(self.place, "k", value), Reader(()).fields(value).values())[0]


class TestVectorStore(StoreContract):
    def setup_method(self):
        self.store = InMemoryVectorStore(DeterministicFakeEmbedding(size=8))
        self.backend = Documents(self.store, lambda: None, "user_id", None)

    def texts(self):
        return [document["text"] for document in self.store.store.values()]

    def payload(self, text):
        return {"metadata": ANA}
