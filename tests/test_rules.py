"""Properties of the pure decision core, over arbitrary records, verdicts and policies."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from provenance_guard import Label, Part, Policy, Span, Status, Verdict
from provenance_guard._base.reasons import Why
from provenance_guard._base.values import CLOSED, Closure, Said
from provenance_guard._decide import admission, repeats, revision
from provenance_guard._decide.memory import Setting
from provenance_guard._decide.plan import Admit, Confirm, Cut, Doubt, Merge, Retire
from provenance_guard._decide.policy import rule
from provenance_guard.judges import Conflict
from provenance_guard.stores import Scope

many = settings(max_examples=400)


@dataclass(frozen=True)
class Memory:
    id: str
    status: Status
    closure: Closure | None
    said: Said
    origin: str
    scope: Scope
    cut_from: str | None
    text: str = "Has a cat"
    closed_by: None = None
    store_id: None = None
    addressed: bool = False
    to_judge: bool = False
    payload: dict = field(default_factory=dict)


def maybe(strategy):
    return st.none() | strategy


scores = st.sampled_from([0.0, 0.3, 0.5, 0.7, 1.0])
turns = st.integers(1, 5)
saids = st.builds(Said, st.integers(1, 3).map(lambda day: datetime(2025, 1, day, tzinfo=UTC)), turns)
spans = st.builds(Span, message=turns, start=st.just(0), end=st.just(1), quote=st.just("x"))
labels = maybe(st.sampled_from(Label))
parts = st.builds(Part, start=st.just(0), end=st.just(3), text=st.just("Has"), label=labels)
verdicts = st.builds(
    Verdict,
    claim=st.just("Has a cat"),
    label=labels,
    score=scores,
    evidence=st.lists(spans, min_size=1, max_size=2),
    parts=st.lists(parts, max_size=2),
)
conflicts = st.builds(Conflict, spans, scores, st.just(""), st.sampled_from([(), ((0, 3),)]))
policies = st.builds(
    Policy,
    store=st.sampled_from([("stated",), ("stated", "inferred")]),
    min_stated_score=scores,
    retire_score=scores,
    doubt_score=scores,
)


@st.composite
def memories(draw, statuses=Status):
    status = draw(st.sampled_from(statuses))
    return Memory(
        id=draw(st.uuids()).hex,
        status=status,
        closure=draw(st.sampled_from(Closure)) if status in CLOSED else None,
        said=draw(saids),
        origin=draw(st.sampled_from(["extracted", "written", "trusted"])),
        scope=draw(st.sampled_from([Scope("ana"), Scope("ana", "bot")])),
        cut_from=draw(maybe(st.just("whole"))),
    )


@st.composite
def cases(draw, statuses=Status):
    policy, verdict = draw(policies), draw(verdicts)
    case = admission.Case(
        draw(memories(statuses)),
        verdict,
        rule(policy, verdict, vetoed=draw(st.sampled_from([False, False, False, True]))),
        before=draw(maybe(verdicts)),
        latest=draw(saids),
        barred_by=draw(maybe(memories(CLOSED))),
        twin=draw(maybe(memories([Status.ACTIVE]))),
        conflict=draw(maybe(conflicts)),
    )
    return case, Setting(policy, judge_revises=True)


def kinds(plan):
    return {type(step) for step in plan}


@many
@given(cases())
def test_only_what_is_supported_and_allowed_is_admitted_or_merged(drawn):
    case, setting = drawn
    if kinds(admission.plan(case, setting)) & {Admit, Merge}:
        assert case.verdict.provenance in setting.policy.store
        assert case.ruling.reason.why is not Why.VETOED
    if Admit in kinds(admission.plan(case, setting)):
        assert case.twin is None and case.barred_by is None


@many
@given(cases([Status.PENDING]))
def test_a_new_record_is_never_left_without_a_decision(drawn):
    assert admission.plan(*drawn)


@many
@given(cases([Status.ACTIVE]))
def test_no_verdict_takes_an_active_record_or_its_support_away(drawn):
    case, setting = drawn
    for step in admission.plan(case, setting):
        assert isinstance(step, Confirm)
        assert step.verdict.supported or not (case.before and case.before.supported)


@many
@given(cases(CLOSED))
def test_a_closed_record_returns_only_on_later_words(drawn):
    case, setting = drawn
    memory, alone = case.memory, replace(case, twin=None, barred_by=None)
    later = (
        case.latest > memory.said if memory.closure == Closure.TURN else case.latest.turn > memory.said.turn
    )
    assert (Admit in kinds(admission.plan(alone, setting))) == (later and case.ruling.status == Status.ACTIVE)


@many
@given(cases([Status.PENDING]))
def test_a_cut_is_made_only_of_failed_parts_and_never_of_a_refused_cut(drawn):
    case, setting = replace(drawn[0], conflict=None), drawn[1]
    if Cut in kinds(admission.plan(case, setting)):
        assert not case.memory.cut_from
        assert not all(part.supported for part in case.verdict.parts)


@given(conflicts, policies)
def test_a_conflict_retires_from_one_threshold_and_doubts_from_the_other(conflict, policy):
    planned = kinds(revision.plan(conflict, policy))
    assert (Retire in planned) == (conflict.score >= policy.retire_score)
    assert (Doubt in planned) == (policy.doubt_score <= conflict.score < policy.retire_score)
    assert (Cut in planned) == (Retire in planned and bool(conflict.ended))


@given(verdicts, st.booleans())
def test_observing_stores_everything(verdict, vetoed):
    assert rule(Policy(mode="observe"), verdict, topic="health", vetoed=vetoed).status == Status.ACTIVE


@given(memories([Status.PENDING]), st.lists(memories(), max_size=4), policies)
def test_a_repeat_gives_way_only_to_a_record_that_its_reader_can_see(new, others, policy):
    if same := repeats.same_record(new, others, Setting(policy, judge_revises=True), resent=False):
        assert new.scope.ids.items() <= same.scope.ids.items()


names = maybe(st.text(min_size=1, max_size=4, alphabet='a:{}"\n'))


@given(st.lists(st.tuples(st.sampled_from("ab"), names, names), min_size=2, max_size=2))
def test_two_people_never_share_a_key_and_a_key_gives_its_person_back(given):
    first, second = (Scope(f"u{user or ''}", tenant=tenant, application=app) for app, user, tenant in given)
    assert (first.key == second.key) == (first == second)
    assert Scope.of(first.application, first.owner) == first
