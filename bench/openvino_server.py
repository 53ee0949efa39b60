"""Serves an OpenVINO export of a chat model to `miragebench --model self-hosted/NAME`. See docs/pilot.md.

It batches the calls in flight and shares their common starts, which on a CPU is several times as fast as one by one.
"""

import argparse
import itertools
import json
import queue
import time
from concurrent.futures import Future
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import Any

import jinja2
import openvino_genai as genai

Json = dict[str, Any]


class Engine:
    def __init__(self, folder: Path, threads: int, cache_gigabytes: int) -> None:
        scheduling = genai.SchedulerConfig()
        scheduling.enable_prefix_caching, scheduling.cache_size = True, cache_gigabytes
        scheduling.max_num_batched_tokens = 512
        settings = {
            "INFERENCE_NUM_THREADS": threads,
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": 128,
            "ENABLE_CPU_PINNING": False,
        }
        self._pipeline = genai.ContinuousBatchingPipeline(str(folder), scheduling, "CPU", settings)
        self._tokenizer, self._name = self._pipeline.get_tokenizer(), folder.name
        # The two tags only mark what a model is trained on.
        template = (folder / "chat_template.jinja").read_text().replace("{% generation %}", "{% if true %}")
        environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True)
        self._template = environment.from_string(template.replace("{% endgeneration %}", "{% endif %}"))
        self._asked = queue.Queue[tuple[Json, Future[Json]]]()

    def answer(self, request: Json) -> Json:
        self._asked.put((request, future := Future[Json]()))
        return future.result()

    def run(self) -> None:
        running: list[tuple[Any, int, Future[Json]]] = []
        numbers = itertools.count()
        while True:
            while not (running and self._asked.empty()):
                request, future = self._asked.get()
                try:
                    running.append((*self._start(next(numbers), request), future))
                except Exception as error:
                    future.set_exception(error)
            self._pipeline.step()
            time.sleep(0.02)  # a step holds the interpreter, which the calls need too
            for entry in [
                entry for entry in running if entry[0].get_status() != genai.GenerationStatus.RUNNING
            ]:
                running.remove(entry)
                entry[2].set_result(self._reply(*entry[:2]))

    def _start(self, number: int, request: Json) -> tuple[Any, int]:
        messages = [{**m, "content": _text(m.get("content"))} for m in request["messages"]]
        prompt = self._template.render(
            messages=messages,
            tools=request.get("tools"),
            add_generation_prompt=True,
            enable_thinking=False,
            strftime_now=lambda _: "30 December 2026",
        )
        config = self._pipeline.get_config()
        config.max_new_tokens, config.rng_seed = request["max_tokens"], request.get("seed", 0)
        config.do_sample, config.temperature = bool(request["temperature"]), request["temperature"] or 1
        config.top_k, config.top_p = 40, 0.95
        if shape := request.get("response_format"):
            schema = shape.get("json_schema", {}).get("schema", {"type": "object"})
            config.structured_output_config = genai.StructuredOutputConfig(json_schema=json.dumps(schema))
        ids = self._tokenizer.encode(prompt, add_special_tokens=False).input_ids
        return self._pipeline.add_request(number, ids, config), ids.shape[1]

    def _reply(self, handle: Any, read: int) -> Json:
        (output,) = handle.read_all()
        message = {"role": "assistant", "content": self._tokenizer.decode(output.generated_ids)}
        ending = "length" if output.finish_reason == genai.GenerationFinishReason.LENGTH else "stop"
        return {
            "model": self._name,
            "choices": [{"index": 0, "message": message, "finish_reason": ending}],
            "usage": {"prompt_tokens": read, "completion_tokens": len(output.generated_ids)},
        }


def _text(content: Any) -> str:
    return "\n".join(part.get("text", "") for part in content) if isinstance(content, list) else content or ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for option, default in (("--port", 8080), ("--threads", 2), ("--cache-gigabytes", 3)):
        parser.add_argument(option, type=int, default=default)
    arguments = parser.parse_args()
    engine = Engine(arguments.folder, arguments.threads, arguments.cache_gigabytes)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            reply = engine.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    ThreadingHTTPServer.request_queue_size = 256
    Thread(
        target=ThreadingHTTPServer(("127.0.0.1", arguments.port), Handler).serve_forever, daemon=True
    ).start()
    engine.run()


if __name__ == "__main__":
    main()
