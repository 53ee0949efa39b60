"""A stand-in for hosted Mem0 on loopback, after the client's source and the service's docs."""

import ast
import threading
import uuid
from urllib.parse import parse_qsl, urlsplit

from chat_server import JsonServer

ENTITIES = ("user_id", "agent_id", "app_id", "run_id")


class HostedServer(JsonServer):
    def __init__(self):
        super().__init__()
        self.memories = {}
        self.bodies = []
        self.after_next_add = None
        """A reply that replaces the true one, after the memory is stored."""
        self.polls_before_a_delete = 0
        """An entity's delete is queued, and done after so many lists."""
        self._queued = []
        self._lock = threading.Lock()

    def handle(self, method, path, body):
        url = urlsplit(path)
        with self._lock:
            self.bodies.append(body)
            return self._route(method, url.path.strip("/").split("/")[1:], dict(parse_qsl(url.query)), body)

    def _route(self, method, parts, query, body):
        match method, parts:
            case "GET", ["ping"]:
                return 200, {"org_id": "org", "project_id": "project", "user_email": "app@example.com"}
            case "POST", ["memories", "add"]:
                reply, self.after_next_add = self.after_next_add, None
                added = self._add(body)
                return reply or (200, added)
            case "POST", ["memories", *_]:
                self._poll()
                found = self._matching(body["filters"])
                end = int(query.get("page", 1)) * 2  # pages of two, to exercise paging
                page = found[end - 2 : end] if "page" in query else found
                return 200, {
                    "count": len(found),
                    "next": "more" * (end < len(found)) or None,
                    "results": page,
                }
            case "GET", ["entities"]:
                users = {memory["user_id"] for memory in self.memories.values()}
                return 200, {"results": [{"type": "user", "name": name} for name in users]}
            case "DELETE", ["entities", kind, name]:
                if self.polls_before_a_delete <= 0:
                    return self._delete(self._matching({f"{kind}_id": name}))
                self._queued.append({f"{kind}_id": name})
                return 200, {"event_id": uuid.uuid4().hex}
            case "DELETE", ["memories"]:
                return self._delete(self._matching(query))
            case "DELETE", ["batch"]:
                return self._delete([self.memories[memory["memory_id"]] for memory in body["memories"]])
            case "PUT", ["batch"]:
                for change in body["memories"]:
                    self._one("PUT", self.memories[change.pop("memory_id")], change)
                return 200, {"message": f"Successfully updated {len(body['memories'])} memories"}
            case _, ["memories", id] if id in self.memories:
                return self._one(method, self.memories[id], body)
        return 404, {"detail": "Memory not found"}

    def _poll(self):
        self.polls_before_a_delete -= bool(self._queued)
        while self._queued and self.polls_before_a_delete < 0:
            self._delete(self._matching(self._queued.pop()))

    def _add(self, body):
        if body.get("infer", True):
            return {"event_id": uuid.uuid4().hex, "status": "PENDING"}
        ids = {name: value for name, value in {**body.get("filters", {}), **body}.items() if name in ENTITIES}
        results = []
        for text in (message["content"] for message in body["messages"] if message["role"] != "system"):
            if not self._matching({**ids, "memory": text}):
                id = str(uuid.uuid4())
                self.memories[id] = {"id": id, "memory": text, "metadata": body.get("metadata"), **ids}
                results.append({"id": id, "event": "ADD", "data": {"memory": text}})
        return {"event_id": uuid.uuid4().hex, "status": "SUCCEEDED", "results": results}

    def _one(self, method, memory, body):
        if method == "DELETE":
            return self._delete([memory])
        if method == "PUT":
            memory.update({"memory" if name == "text" else name: value for name, value in body.items()})
        return 200, {"session_id" if name == "run_id" else name: value for name, value in memory.items()}

    def _delete(self, memories):
        for memory in memories:
            del self.memories[memory["id"]]
        return 200, {"message": "Deleted successfully!"}

    def _matching(self, filters):
        def matches(memory, name, wanted):
            if name == "metadata":
                wanted = ast.literal_eval(wanted) if isinstance(wanted, str) else wanted  # from a query
                return wanted.items() <= (memory["metadata"] or {}).items()
            return memory.get(name) is not None if wanted == "*" else memory.get(name) == wanted

        conditions = [item for part in filters.get("AND", [filters]) for item in part.items()]
        return [dict(m) for m in self.memories.values() if all(matches(m, *item) for item in conditions)]
