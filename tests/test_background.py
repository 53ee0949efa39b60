"""Judging off the reply path, and the limits on a judge, on both kinds of ledger."""

import json
import threading
import time

import pytest
from langgraph.store.memory import InMemoryStore
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from fakes import LiteralJudge
from mem0_support import ANA, texts, user
from provenance_guard import Background, BacklogError, Guard, Limits
from provenance_guard._engine import jobs
from provenance_guard._ledger import usage
from provenance_guard.judges import LLMJudge
from provenance_guard.stores import Candidate, Scope, read_transcript
from provenance_guard.testing import DictBackend
from provenance_guard_langchain import GuardedStore

ELSEWHERE = Background(threads=0)


class Faulty(LiteralJudge):
    def __init__(self):
        self.down, self.calls, self.free = False, 0, threading.Event()
        self.free.set()

    def judge(self, claims, transcript):
        self.calls += 1
        assert self.free.wait(30)
        if self.down or "Poison" in claims:
            raise RuntimeError(f"cannot judge {claims}")
        return super().judge(claims, transcript)


def say(gate, *claims, who="ana"):
    return gate.submit(Scope(who), [Candidate(c, "extracted") for c in claims], read_transcript(list(claims)))


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(jobs, "FIRST_WAIT", 0.001)
    monkeypatch.setattr(jobs, "LONGEST_WAIT", 0.01)


def test_a_write_returns_while_the_judge_is_busy_with_the_same_user(mem, ledger):
    judge = Faulty()
    judge.free.clear()
    with Guard(judge, ledger, background=True) as guard:
        memory = mem.guarded(guard=guard)
        first = memory.extract([user("Cat")], "Cat", "Invented")
        until(lambda: judge.calls)
        again = memory.extract([user("Cat"), user("Dog")], "Cat", "Dog")
        assert (first["results"], {held["status"] for held in first["held"]}) == ([], {"pending"})
        assert (memory.stored(), len(guard.records("ana", "pending"))) == ([], 4)
        judge.free.set()
        memory.flush()
        assert memory.stored() == ["Cat", "Dog"]
        assert (
            guard.explain(again["held"][0]["id"]).record == guard.explain(first["held"][0]["id"][:8]).record
        )


def test_a_restart_picks_up_what_was_pending_in_order(ledger):
    gate = Guard(LiteralJudge(), ledger, background=ELSEWHERE).attach("s", DictBackend())
    for turn in ("Cat", "Not: Cat", "Dog", "Cat"):
        say(gate, turn)
    backend = DictBackend()
    with Guard(LiteralJudge(), ledger, background=True) as guard:
        guard.attach("s", backend)
        until(lambda: backend.texts == ["Not: Cat", "Dog", "Cat"])


def test_a_delete_also_takes_the_writes_still_waiting(sync_mem, ledger):
    memory = sync_mem.guarded(guard=Guard(LiteralJudge(), ledger, background=ELSEWHERE))
    memory.extract([user("Cat")], "Cat")
    memory.delete_all(**ANA)
    assert (memory.guard.retry(), memory.stored()) == ([], [])


def test_a_profile_ends_as_its_last_put_said(ledger):
    class Always(LiteralJudge):
        def judge(self, claims, transcript):
            said = super().judge(["Hello"], transcript)[0]
            return [said.model_copy(update={"claim": claim}) for claim in claims]

    store = GuardedStore(InMemoryStore(), Guard(Always(), ledger, background=ELSEWHERE))
    for cities in (["Oslo"], ["Rome", "Oslo"]):
        for city in cities:
            with store.evidence("Hello", user_id="ana"):
                store.put(("memories", "ana"), "p", {"city": city, "id": 1})
        store.guard.retry()
        assert store.get(("memories", "ana"), "p").value == {"city": "Oslo", "id": 1}


def test_the_backlog_has_a_bound_and_flush_a_timeout(ledger):
    guard = Guard(LiteralJudge(), ledger, background=Background(threads=0, max_backlog=2))
    gate = guard.attach("s", DictBackend())
    say(gate, "Cat"), say(gate, "Dog")
    with pytest.raises(BacklogError, match="bound of 2"):
        say(gate, "Fish")
    with pytest.raises(BacklogError, match="2 writes still wait"):
        gate.flush(timeout=0)
    assert texts(guard.retry()) == ["Cat", "Dog"]


def test_an_outage_keeps_the_order_and_a_poisonous_record_blocks_nothing(ledger):
    judge, backend = Faulty(), DictBackend()
    judge.down = True
    with Guard(judge, ledger, background=True) as guard:
        gate = guard.attach("s", backend)
        say(gate, "Cat"), say(gate, "Poison", "Dog"), say(gate, "Fish")
        with pytest.raises(BacklogError):
            gate.flush(timeout=0.5)
        while judge.calls < 3 * jobs.JOB_ATTEMPTS:
            say(gate, who="bo")
        judge.down = False
        gate.flush()
        assert backend.texts == ["Cat", "Dog", "Fish"]
        (poison,) = guard.records("ana", "pending")
        assert "cannot judge" in poison.reason


def llm_guard(chat, ledger, limits, model="openai/gpt-4o-mini"):
    def answer(request):
        claims = json.loads(request["messages"][1]["content"]).get("claims", [])
        return {
            "verdicts": [{"id": c["id"], "reason": "r", "label": "fabricated", "support": 0} for c in claims]
        }

    chat.default = answer
    return Guard(LLMJudge(model, api_base=chat.url, api_key="unused"), ledger, limits=limits)


@pytest.mark.parametrize(
    ("limits", "model", "cause"),
    [
        (Limits(calls_a_minute=1), "openai/scripted", "1 calls a minute"),
        (Limits(tokens_a_day=100), "openai/scripted", "100 tokens a day"),
        (Limits(dollars_a_day=0.00001), "openai/gpt-4o-mini", "a day is reached"),
        (Limits(dollars_a_day=5), "openai/scripted", "price is unknown"),
    ],
)
def test_beyond_a_limit_records_wait_in_every_process(chat, ledger, monkeypatch, limits, model, cause):
    moment = usage.now()
    monkeypatch.setattr(usage, "now", lambda: moment)
    first, second = (llm_guard(chat, ledger, limits, model) for _ in range(2))
    assert say(first.attach("s", DictBackend()), "Cat").held[0].status == "quarantined"
    (held,) = say(second.attach("s", DictBackend()), "Dog", who="bo").held
    assert (held.status, cause in held.reason, len(chat.requests)) == ("pending", True, 1)
    moment = moment.replace(year=moment.year + 4)
    assert second.retry("bo")[0].status == "quarantined"


def test_telemetry_has_the_counts_and_none_of_the_text(chat, caplog):
    spans, reader, tracing = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider()
    tracing.add_span_processor(SimpleSpanProcessor(spans))
    trace.set_tracer_provider(tracing)
    metrics.set_meter_provider(MeterProvider([reader]))
    llm_guard(chat, None, None).check("Zebra", "Zebra")
    with Guard(Faulty(), background=True) as guard:
        gate = guard.attach("s", DictBackend())
        say(gate, "Zebra", "Poison", who="quagga")
        gate.flush()
    exported = reader.get_metrics_data()
    found = {
        m.name: m.data.data_points for s in exported.resource_metrics[0].scope_metrics for m in s.metrics
    }
    tags = {point.attributes["tag"]: point.value for point in found.pop("provenance_guard.verdicts")}
    assert (tags["stated"], tags["generated"], found["provenance_guard.llm.tokens"][0].value) == (1, 1, 112)
    assert {f"provenance_guard.{name}" for name in ("backlog", "judge.duration", "llm.cost")} < found.keys()
    assert {span.name.split(".")[1] for span in spans.get_finished_spans()} >= {"submit", "job", "judge"}
    everything = (
        exported.to_json() + "".join(span.to_json() for span in spans.get_finished_spans()) + caplog.text
    )
    assert [word for word in ("Zebra", "Poison", "quagga") if word in everything] == []
    tracing.shutdown()
