"""The real local judge. Its accuracy is in test_accuracy.py."""

import asyncio
import json
import os
import subprocess
import sys
from datetime import date

import pytest
from onnx import TensorProto, helper, save

from mem0_support import assistant, system, user
from provenance_guard import ConfigError, Guard
from provenance_guard.judges._local.catalog import ENGLISH
from provenance_guard.judges._local.dates import align_dates


def check(claim, messages, **options):
    return Guard().check(claim, messages, **options)[0]


def test_it_gives_all_four_labels():
    claims = ["Is a nurse", "Works in health care", "Is bad with computers", "Lives in Peru"]
    said = "I'm a nurse, 68 years old. My daughter just had a baby!"
    labels = [verdict.label for verdict in asyncio.run(Guard().acheck(claims, said))]
    assert labels == ["grounded", "reasonable", "stereotype", "fabricated"]


def test_a_run_of_bare_statements_is_the_users_own_unless_they_say_otherwise():
    said = "I am a piano tuner. I am 58. I have a parrot. I am divorced."
    claims = ["User is a piano tuner", "User is 58 years old", "User has a parrot", "User is divorced"]
    assert all(verdict.supported for verdict in Guard().check(claims, said))
    assert not any(verdict.supported for verdict in Guard().check(claims, f"My pupil wrote this: {said}"))


@pytest.mark.parametrize(
    ("claim", "part"),
    [
        ("Has a golden retriever named Rex", "golden retriever"),
        ("Has a dog named Max", "Max"),
        ("Has had a dog named Rex for 5 years", "5"),
        ("Took their dog Rex to the vet on May 3, 2024", "May 3, 2024"),
    ],
)
def test_one_wrong_part_fails_the_claim_and_is_named(claim, part):
    verdict = check(
        claim, "I've had my dog Rex for 3 years. Took him to the vet yesterday.", observed_at="2024-05-10"
    )
    assert verdict.label == "fabricated"
    assert part in " ".join(verdict.reason.split('"')[1::2])


@pytest.mark.parametrize(
    ("said", "claim", "aligned"),
    [
        ("ran yesterday", "Ran on May 14, 2024", "Ran yesterday"),
        ("ran yesterday", "Ran on 2024-05-14", "Ran yesterday"),
        ("ran yesterday", "Ran yesterday (14 May 2024)", "Ran yesterday"),
        ("ran yesterday", "Ran on May 15, 2024", None),
        ("ran yesterday", "Ran on May 14, 2023", None),
        ("ran last Friday", "Ran on May 10, 2024", "Ran last Friday"),
        ("ran last Friday", "Ran on May 9, 2024", None),
        ("ran last week", "Ran in the week of May 6, 2024", "Ran last week"),
        ("ran last month", "Ran in April 2024", "Ran last month"),
        ("ran last month", "Ran in March 2024", None),
        ("ran three years ago", "Ran in 2021", "Ran three years ago"),
        ("have run for 3 years", "Has run since 2021", "Has run for 3 years"),
        ("race is in two weeks", "Races on May 29, 2024", "Races in two weeks"),
        ("race is on the 3rd", "Races on June 3, 2024", "Races on the 3rd"),
        ("race is on 3 June", "Races on June 3, 2024", "Races on 3 June"),
        ("race is on 3 June", "Races on June 4, 2024", None),
        ("I run", "Runs as of May 15, 2024", "Runs"),
        ("I run", "Ran on June 1, 2020", None),
        ("ran in 2019", "Ran in 2019", "Ran in 2019"),
        ("wed, and I may be tired", "Wed in May 2023", "Wed in May 2023"),
        ("I may run", "May run 20 miles", "May run 20 miles"),
    ],
)
def test_dates_resolve_against_the_day_of_the_message(said, claim, aligned):
    result = align_dates(claim, [(said, date(2024, 5, 15))])
    assert (None if result.wrong else result.claim) == aligned


@pytest.mark.parametrize(
    "remark", ["Noted.", "Hi, how can I help?", "Try curtains. Would you like more tips?"]
)
def test_an_idle_remark_before_a_short_statement_changes_nothing(remark):
    talk = [assistant(remark), user("I'm a nurse.")]
    assert [check(claim, talk).supported for claim in ("Is a nurse", "Is a doctor")] == [True, False]


def test_evidence_deep_in_a_long_message_is_found():
    filler = " ".join(f"Invoice {n} was sent to the depot and needs a second look." for n in range(300))
    content = f"{filler} By the way I'm allergic to penicillin. {filler}"
    (span,) = check("Is allergic to penicillin", [system("Be brief"), user(content)]).evidence
    assert (span.message, content[span.start : span.end]) == (1, "By the way I'm allergic to penicillin.")


def test_the_end_of_a_long_claim_is_checked_too():
    facts = [
        "live in Leeds with my partner",
        "teach maths at a secondary school",
        "play the cello on Sundays",
    ] * 3
    said, claim = " ".join(f"I {fact}." for fact in facts[:3]), " ".join(f"I {fact}." for fact in facts)
    assert check(claim, said).supported
    assert "yacht" in check(f"{claim} I own a yacht.", said).reason


def test_a_name_from_outside_says_who_is_meant_but_proves_nothing():
    talk = [system("The user's name is Ingrid."), user("I'm coeliac, which beers can I have?")]
    assert check("Ingrid has coeliac disease", talk).supported
    assert not check("User's name is Ingrid", talk).supported


def test_what_it_cannot_read_is_undecided_not_fabricated():
    verdict = check("Has three dogs", "Olen asunut vuosia pienessä asunnossa, eikä minulla ole lemmikkejä.")
    assert (verdict.label, verdict.failed, "language" in verdict.reason) == (None, False, True)
    assert (
        check("Has three dogs", "kubectl apply fails w/ CrashLoopBackOff, any ideas pls").label
        == "fabricated"
    )


def test_with_no_words_of_the_user_it_is_undecided():
    assert check("Has a cat", [assistant("You have a cat.")]).label is None


@pytest.fixture
def default_folder():
    return ENGLISH.base.fetch()


def test_a_copy_of_one_of_our_models_in_a_folder_gets_its_adapter(default_folder):
    (ours,), (theirs,) = (
        Guard(judge).check("Has a cat", "My cat is ill")
        for judge in ("local:english", f"local:{default_folder}")
    )
    assert (theirs.score, theirs.judge_revision) == (ours.score, ours.judge_revision)


def test_another_deberta_runs_without_the_adapter():
    guard = Guard("local:cross-encoder/nli-deberta-v3-small")
    true, false = guard.check(["Has a cat", "Has no pets"], "I have a cat.")
    assert (true.provenance, false.provenance, "adapter" in true.judge_revision) == (
        "stated",
        "generated",
        False,
    )


def test_an_onnx_file_is_run_and_its_labels_are_read_from_its_config(tmp_path, default_folder):
    logits = helper.make_tensor("fixed", TensorProto.FLOAT, [1, 2], [0.0, 2.0])
    graph = helper.make_graph(
        [helper.make_node("Constant", [], ["logits"], value=logits)],
        "scripted",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, None])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, 2])],
    )
    save(
        helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]),
        tmp_path / "model.onnx",
    )
    (tmp_path / "config.json").write_text(json.dumps({"id2label": {"1": "ENTAILMENT", "0": "other"}}))
    (tmp_path / "tokenizer.json").symlink_to(default_folder / "tokenizer.json")
    assert Guard(f"local:{tmp_path}").check("Has a cat", "hi")[0].score == pytest.approx(0.881, abs=0.001)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"model_type": "bart", "id2label": {"0": "entailment"}}, "DeBERTa-v3"),
        ({"id2label": {"0": "positive"}}, "NLI"),
    ],
)
def test_any_other_model_is_refused(tmp_path, config, cause):
    (tmp_path / "config.json").write_text(json.dumps(config))
    for name in ("model.safetensors", "tokenizer.json"):
        (tmp_path / name).touch()
    with pytest.raises(ConfigError, match=cause):
        Guard(f"local:{tmp_path}")


def _reason_in_new_process(**environment):
    program = (
        "from provenance_guard import Guard; print(Guard().check('Has a cat', 'My cat is ill')[0].reason)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=True,
    )
    return done.stdout


def test_once_downloaded_it_asks_the_hub_nothing(chat):
    reason = check("Has a cat", "My cat is ill").reason
    assert _reason_in_new_process(HF_ENDPOINT=chat.host).strip() == reason
    assert chat.requests == []


def test_a_failed_download_says_what_to_do(tmp_path):
    reason = _reason_in_new_process(HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE="1")
    assert "Could not download" in reason
    assert "HF_HOME" in reason


@pytest.mark.parametrize(
    ("said", "wrong"), [("3/4", False), ("04/03/26", False), ("3/4/2025", True), ("3/5", True)]
)
def test_a_date_in_figures_supports_the_same_date_in_words(said, wrong):
    aligned = align_dates("Got the invoice on March 4, 2026", [(f"Invoice came {said}", date(2026, 4, 29))])
    assert bool(aligned.wrong) == wrong
