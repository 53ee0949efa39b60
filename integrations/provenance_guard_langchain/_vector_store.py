"""A langchain-core vector store, guarded."""

import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.vectorstores import VectorStore

from provenance_guard import ConfigError, Guard, InputError, Record, Status
from provenance_guard.stores import Candidate, Entry, Scope, Written, read_claims

from ._evidence import Guarded, in_thread
from ._fields import require_json
from ._places import place
from ._recall import Found, Memory, Tags, first_kept, has_tag, unjudged

_READS = ("search", "similarity_search", "max_marginal_relevance_search", "get", "save", "dump")
_MOST_FOUND = 1000


class GuardedVectorStore(Guarded, VectorStore):
    """Wraps a `VectorStore` that accepts ids, and judges each document's text before it is added.

    A document's user is its metadata's `user_key`, else that of the evidence or the run, else `user_id`.
    """

    def __init__(
        self,
        store: VectorStore,
        guard: Guard | None = None,
        *,
        name: str | None = None,
        user_key: str = "user_id",
        user_id: str | None = None,
        author: str | None = None,
    ) -> None:
        if not isinstance(store, VectorStore):
            raise ConfigError(f"GuardedVectorStore wraps a VectorStore, not {type(store).__name__}.")
        self._inner, self._user_key, self._user_id = store, user_key, user_id
        self._documents = Documents(store, self._forget_threads, user_key, user_id)
        self._attach(
            self._documents, guard, name, getattr(store, "collection_name", None) or "vectors", author
        )
        inherited = set(dir(VectorStore)) - {"similarity_search", "asimilarity_search"}
        vars(self).update({read: getattr(store, read) for read in inherited if _is_read(read)})

    @property
    def embeddings(self) -> Embeddings | None:
        return self._inner.embeddings

    def provenance(self, id: str) -> Record | None:
        """The record behind a document. Its `verdict` has the tag and quotes."""
        return next((entry.record for entry in self._gate.stored(id)), None)

    def add_documents(self, documents: list[Document], **kwargs: Any) -> list[str]:
        """Returns the ids of the documents that were stored, or in the background, of all."""
        ids = kwargs.pop("ids", None) or [document.id for document in documents]
        if len(ids) != len(documents):
            raise InputError(f"There are {len(ids)} ids for {len(documents)} documents.")
        named = [
            d.model_copy(update={"id": str(id or uuid.uuid4())}) for d, id in zip(documents, ids, strict=True)
        ]
        by_user = defaultdict(list)
        for document in {document.id: document for document in named}.values():
            by_user[self._user_of(document)].append(document)
        stored: dict[str | None, str] = {}
        for user, theirs in by_user.items():
            stored |= self._add(user, theirs, kwargs)
        return [stored[document.id] for document in named if document.id in stored]

    async def aadd_documents(self, documents: list[Document], **kwargs: Any) -> list[str]:
        return await in_thread(partial(self.add_documents, documents, **kwargs))

    def delete(self, ids: list[str] | None = None, **kwargs: Any) -> bool | None:
        with self._gate.deleting([str(id) for id in ids or ()], writer=self._writer()):
            return self._inner.delete(ids, **kwargs)

    async def adelete(self, ids: list[str] | None = None, **kwargs: Any) -> bool | None:
        return await in_thread(partial(self.delete, ids, **kwargs))

    def similarity_search(
        self, query: str, k: int = 4, *, provenance: Tags = None, **kwargs: Any
    ) -> list[Document]:
        """The inner store's. `provenance` limits the results to one or more tags."""
        if provenance is None:
            return self._found(self._inner.similarity_search(query, k, **kwargs))
        return self._found(self._tagged(query, k, provenance, None, kwargs))

    async def asimilarity_search(
        self, query: str, k: int = 4, *, provenance: Tags = None, **kwargs: Any
    ) -> list[Document]:
        if provenance is None:
            return self._found(await self._inner.asimilarity_search(query, k, **kwargs))
        return await in_thread(partial(self.similarity_search, query, k, provenance=provenance, **kwargs))

    @classmethod
    def from_texts(cls, texts: Iterable[str], *args: Any, **kwargs: Any) -> NoReturn:
        raise ConfigError("Make the vector store first, wrap it in GuardedVectorStore, then call add_texts.")

    def __getattr__(self, name: str) -> Any:
        # Any other method of the inner store might write round the judge.
        if not _is_read(name):
            raise AttributeError(f"GuardedVectorStore has no {name!r}. It passes on only reads.")
        return getattr(self._inner, name)

    def _recall(
        self, query: str, person: Scope, namespace: Sequence[str], provenance: Tags, limit: int
    ) -> Found[Any]:
        return self._found(self._tagged(query, limit, provenance, person, {}))

    def _found(self, documents: Iterable[Document]) -> Found[Document]:
        return self._noting(Found(documents, lambda document: [self._memory(document)[0]]))

    def _owned(self, found: Found[Any], person: Scope) -> list[Memory]:
        return [memory for memory, owner in map(self._memory, found) if owner == person.owner]

    def _memory(self, document: Document) -> tuple[Memory, str | None]:
        """With its owner."""
        for entry in self._gate.stored(str(document.id)):
            if entry.record.text == document.page_content:
                return entry.recalled, entry.record.scope.owner
        user = document.metadata.get(self._user_key, self._user_id)
        return unjudged(document.page_content), Scope(user).owner if user else None

    def _tagged(
        self, query: str, k: int, provenance: Tags, person: Scope | None, options: dict[str, Any]
    ) -> list[Document]:
        wanted = has_tag(provenance)

        def kept(document: Document) -> Document | None:
            memory, owner = self._memory(document)
            return document if wanted(memory) and (person is None or owner == person.owner) else None

        return first_kept(lambda most: self._inner.similarity_search(query, most, **options), kept, k)

    def _user_of(self, document: Document) -> str:
        found = (document.metadata.get(self._user_key), self._known_user(), self._user_id)
        user = next((str(user).strip() for user in found if user is not None), None)
        try:
            if not user:
                raise InputError(
                    f"A document names no user. Put {self._user_key!r} in its metadata, or add it inside "
                    "`with store.evidence(messages, user_id=...)`."
                )
            read_claims(document.page_content)
            require_json(document.metadata)
        except InputError as error:
            scope = Scope(user) if user else Scope(agent_id=self.name)
            self._gate.refuse(scope, f"A document: {document.page_content}", str(error))
            raise
        return user

    def _add(
        self, user: str, documents: Sequence[Document], options: dict[str, Any]
    ) -> dict[str | None, str]:
        evidence = self._current.get()
        write = self._write_for(Scope(user, tenant=next(iter(evidence._tenants)) if evidence else None))
        candidates = [
            Candidate(d.page_content, write.origin, {"metadata": d.metadata, "options": options}, d.id)
            for d in documents
        ]
        with write.judged(candidates) as records:
            accepted = {r.id: d for r, d in zip(records, documents, strict=True) if r.status == Status.ACTIVE}
            waiting = {document.id: str(document.id) for document in documents if self._gate.in_background}
            added = self._documents.add(accepted, options)
            return waiting | dict(zip((document.id for document in accepted.values()), added, strict=True))


class Documents:
    """The store backend."""

    def __init__(
        self, inner: VectorStore, on_erase: Callable[[], None], user_key: str, user_id: str | None
    ) -> None:
        self._inner, self._on_erase, self._user_key, self._user_id = inner, on_erase, user_key, user_id
        self._just_added: dict[str, str] = {}
        self.place = place(inner)

    def some_record_ids(self) -> list[str]:
        return []  # nothing is added to a document

    def text_at(self, store_id: str, payload: Mapping[str, Any]) -> str | None:
        return next(iter(self._texts_at(store_id) or ()), None)

    def add(self, by_record: dict[str, Document], options: dict[str, Any]) -> list[str]:
        """Adds in one call what the ledger is about to ask for one by one."""
        documents = list(by_record.values())
        ids = (
            self._inner.add_documents(documents, ids=[d.id for d in documents], **options)
            if documents
            else []
        )
        self._just_added.update(zip(by_record, ids, strict=True))
        return ids

    def write(self, entry: Entry) -> Written:
        record = entry.record
        if record.id not in self._just_added:
            if record.store_id and self._texts_at(record.store_id) == [record.text]:
                return Written(record.store_id, changed=False)
            document = Document(
                record.text, id=record.store_id or record.id, metadata=entry.payload["metadata"]
            )
            self.add({record.id: document}, entry.payload.get("options", {}))
        return Written(str(self._just_added.pop(record.id)))

    def remove(self, entry: Entry) -> None:
        id = entry.record.store_id or entry.record.id
        if self._texts_at(id) in (None, [entry.record.text]):
            self._inner.delete([id], **entry.payload.get("options", {}))

    def erase(self, user_id: str, store_ids: Sequence[str]) -> str | None:
        self._on_erase()
        person = Scope.named(user_id)
        found = self._search(person.user_id) if person.user_id and not person.tenant else []
        if present := [id for id in {*store_ids, *(found or ())} if self._texts_at(id) != []]:
            self._inner.delete(present)
        if any(left := [self._texts_at(id) for id in present]):
            raise RuntimeError("the vector store still has what was deleted")
        if found is None:
            return "A search cannot show all of its documents, so any from before the guard may stay."
        return "It cannot get documents by id, so the delete is not confirmed." if None in left else None

    def _search(self, user: str) -> list[str] | None:
        """The ids of a user's documents, as a vector store has no list. None if there may be more."""
        # Each store has filters of its own kind. Without one, this works for a small store.
        by_user: list[dict[str, Any]] = [] if user == self._user_id else [{"filter": {self._user_key: user}}]
        for options in (*by_user, {}):
            with suppress(Exception):
                found = self._inner.similarity_search("user", _MOST_FOUND, **options)
                ids = [d.id for d in found if str(d.metadata.get(self._user_key, self._user_id)) == user]
                if len(found) < _MOST_FOUND and (found or not options) and all(ids):
                    return list(map(str, ids))
        return None

    def _texts_at(self, id: str) -> list[str] | None:
        """None when the store cannot say."""
        try:
            return [document.page_content for document in self._inner.get_by_ids([id])]
        except NotImplementedError:
            return None


def _is_read(name: str) -> bool:
    return name.startswith(_READS) or name.removeprefix("a").startswith(_READS)
