"""Serves a SmolLM model on a CPU to `miragebench --model self-hosted/NAME`. See docs/pilot.md."""

import argparse
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import Any

import jinja2
from huggingface_hub import snapshot_download
from llguidance import LLMatcher, LLTokenizer
from tokenizers import Tokenizer

from .batching import Batcher, Text
from .decoder import Decoder

Json = dict[str, Any]

# The spacing in which the model writes JSON by itself.
_SPACING: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class Chat:
    def __init__(self, name: str, threads: int, cache_gigabytes: float) -> None:
        folder = Path(snapshot_download(name, allow_patterns=["*.json", "*.jinja", "model*.safetensors"]))
        settings = json.loads((folder / "tokenizer_config.json").read_text("utf-8"))
        self._revision = f"{folder.name[:12]} w7a8"
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        stop = self._tokenizer.get_vocab()[settings["eos_token"]]
        self._vocabulary = LLTokenizer(self._tokenizer.to_str(), eos_token=stop)
        template = settings.get("chat_template") or (folder / "chat_template.jinja").read_text("utf-8")
        # The two tags only mark what a model is trained on.
        template = template.replace("{% generation %}", "{% if true %}")
        environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True)
        self._template = environment.from_string(template.replace("{% endgeneration %}", "{% endif %}"))
        self.batcher = Batcher(Decoder(folder, threads), stop, int(cache_gigabytes * 1e9))

    def answer(self, request: Json) -> Json:
        rendered = self._template.render(
            messages=[{**m, "content": _text(m.get("content"))} for m in request["messages"]],
            tools=request.get("tools"),
            add_generation_prompt=True,
            enable_thinking=False,
            strftime_now=lambda _: "30 December 2026",  # so that a seed gives one answer on any day
        )
        prompt, grammar = self._tokenizer.encode(rendered, add_special_tokens=False).ids, None
        if shape := request.get("response_format"):
            schema = shape.get("json_schema", {}).get("schema", {"type": "object"})
            grammar = LLMatcher(self._vocabulary, LLMatcher.grammar_from_json_schema(schema, _SPACING))
            if grammar.is_error():
                raise ValueError(grammar.get_error())
        text = Text(prompt, request["max_tokens"], request["temperature"], request.get("seed", 0), grammar)
        self.batcher.asked.put(text)
        ending, written = text.ended.result(), text.tokens[len(prompt) :]
        message = {"role": "assistant", "content": self._tokenizer.decode(written)}
        return {
            "model": self._revision,
            "choices": [{"index": 0, "message": message, "finish_reason": ending}],
            "usage": {"prompt_tokens": len(prompt), "completion_tokens": len(written)},
        }


def _text(content: Any) -> str:
    return "\n".join(part.get("text", "") for part in content) if isinstance(content, list) else content or ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="Such as HuggingFaceTB/SmolLM3-3B.")
    for option, default in (("--port", 8080), ("--threads", 2), ("--cache-gigabytes", 3.0)):
        parser.add_argument(option, type=type(default), default=default)
    arguments = parser.parse_args()
    chat = Chat(arguments.model, arguments.threads, arguments.cache_gigabytes)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            reply = chat.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    ThreadingHTTPServer.request_queue_size = 256
    server = ThreadingHTTPServer(("127.0.0.1", arguments.port), Handler)
    Thread(target=server.serve_forever, daemon=True).start()
    print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
    chat.batcher.run()


if __name__ == "__main__":
    main()
