"""A scripted chat model behind an OpenAI-compatible server on loopback."""

import json
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class JsonServer:
    """Subclasses answer `handle(method, path, body)` with a status and a JSON value."""

    def __init__(self):
        owner, self.headers = self, {}

        class Handler(BaseHTTPRequestHandler):
            def serve(self):
                raw = self.rfile.read(int(self.headers.get("Content-Length") or 0))
                status, reply = owner.handle(self.command, self.path, json.loads(raw or "null"))
                data = json.dumps(reply).encode()
                try:
                    self.send_response(status)
                    self.send_header("Content-Type", "application/json")
                    self.send_header("Content-Length", str(len(data)))
                    for header in owner.headers.items():
                        self.send_header(*header)
                    self.end_headers()
                    self.wfile.write(data)
                except ConnectionError:
                    pass  # the client timed out, as some tests intend

            do_GET = do_POST = do_PUT = do_DELETE = serve

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

        self._server = Server(("127.0.0.1", 0), Handler)
        self.host = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class ChatServer(JsonServer):
    """Gives the queued `replies` in turn, then `default`.

    A reply is text, a value to send as JSON text, an HTTP error status (or one with its message), or
    a function of the request.
    """

    def __init__(self):
        super().__init__()
        self.url = f"{self.host}/v1"
        self.replies = deque()
        self.default = {"memory": []}
        self.requests = []

    def handle(self, method, path, body):
        if path.endswith("/embeddings"):
            vectors = [
                {"index": n, "embedding": [1.0] * body.get("dimensions", 1536)}
                for n in range(len(body["input"]))
            ]
            return 200, {"data": vectors}
        self.requests.append(body)
        reply = self.replies.popleft() if self.replies else self.default
        reply = reply(body) if callable(reply) else reply
        if isinstance(reply, tuple):
            return reply[0], {"error": {"message": reply[1]}}
        if isinstance(reply, int):
            return reply, {"error": {"message": f"scripted {reply} for key sk-scripted-secret"}}
        if isinstance(reply, dict) and "tool_calls" in reply:
            message = {"role": "assistant", "content": None, **reply}
        else:
            message = {"role": "assistant", "content": reply if isinstance(reply, str) else json.dumps(reply)}
        return 200, {
            "id": f"scripted-{len(self.requests)}",
            "object": "chat.completion",
            "created": 0,
            "model": body["model"],
            "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
            "usage": {"prompt_tokens": 101, "completion_tokens": 11, "total_tokens": 112},
        }
