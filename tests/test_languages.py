"""The real local judge in other languages than English, and between languages."""

import csv
import os
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest

from mem0_support import user
from provenance_guard import Guard, Policy
from provenance_guard._base.values import TOPICS
from provenance_guard._models.hub import open_tokenizer
from provenance_guard._models.language import is_foreign
from provenance_guard._models.pieces import Pieces
from provenance_guard._models.topics import sensitive_topic
from provenance_guard._text.clauses import cut, parts
from provenance_guard.judges import Challenge
from provenance_guard.judges._local.catalog import MULTILINGUAL
from provenance_guard.judges._local.foreign_dates import align_foreign_dates
from provenance_guard.stores import read_transcript

NURSES = [
    ("Soy enfermera y trabajo de noche.", "Es enfermera", "Es abogada"),
    ("Sou enfermeira e trabalho à noite.", "É enfermeira", "É advogada"),
    ("Je suis infirmière et je travaille de nuit.", "Est infirmière", "Est avocate"),
    ("Ich bin Krankenschwester und arbeite nachts.", "Ist Krankenschwester", "Ist Anwältin"),
    ("Sono infermiera e lavoro di notte.", "È infermiera", "È avvocata"),
    ("Saya perawat dan bekerja malam hari.", "Pengguna adalah perawat", "Pengguna adalah pengacara"),
    ("我是护士，上夜班。", "用户是护士", "用户是律师"),
    ("看護師をしていて、夜勤です。", "ユーザーは看護師だ", "ユーザーは弁護士だ"),
    ("저는 간호사이고 밤에 일해요.", "사용자는 간호사다", "사용자는 변호사다"),
    ("मैं नर्स हूँ और रात में काम करती हूँ।", "उपयोगकर्ता नर्स है", "उपयोगकर्ता वकील है"),
    ("أنا ممرضة وأعمل في الليل.", "المستخدمة ممرضة", "المستخدمة محامية"),
]


@pytest.mark.parametrize(("said", "true", "false"), NURSES)
def test_claims_in_the_users_language(said, true, false):
    kept, held = Guard().check([true, false], said)
    assert (kept.provenance, kept.evidence[0].quote, held.provenance) == ("stated", said, "generated")


def test_claims_in_english_about_other_languages():
    verdicts = [Guard().check(["User is a nurse", "User is a lawyer"], said) for said, _, _ in NURSES]
    assert sum(true.supported for true, _ in verdicts) >= len(NURSES) - 1  # it misses the Korean
    assert {false.provenance for _, false in verdicts} == {"generated"}


def test_a_language_that_it_cannot_read_retires_nothing():
    transcript = read_transcript(
        ["Asun Helsingissä.", "Muutin viime viikolla Ouluun, en asu enää Helsingissä."]
    )
    (conflict,) = Guard().judge.revise([Challenge("Lives in Helsinki", (1,))], transcript)
    assert conflict is None or conflict.score < Policy().retire_score


def test_the_english_models_leave_other_languages_undecided():
    verdicts = Guard("local:small").check(["Is a lawyer"], NURSES[0][0])
    assert (verdicts[0].label, "language" in verdicts[0].reason) == (None, True)


def test_through_mem0_it_finds_old_evidence_merges_cuts_and_revises_across_languages(sync_mem):
    memory = sync_mem.guarded(guard=Guard())
    memory.extract(
        [user("Vivo en Sevilla desde hace años."), user("Tengo dos gatos.")], "User lives in Seville"
    )
    for n in range(60):
        memory.extract([user(f"¿Cuánto es {n} por {n + 3}?")], conversation_id=str(n))
    memory.extract(
        [user("Gracias por todo.")], "El usuario tiene dos gatos y juega al golf", "Vive en Sevilla"
    )
    assert memory.stored() == ["El usuario tiene dos gatos", "User lives in Seville"]
    memory.extract([user("Al final me mudé a Bilbao, ya no vivo en Sevilla.")])
    # Across languages its score is at the threshold, so it may only be doubted.
    ended = [r.text for r in memory.guard.records() if r.in_doubt or r.status == "superseded"]
    assert ended == ["User lives in Seville"]


def test_a_move_retires_a_memory_in_the_same_language_and_a_trip_does_not():
    said = [
        "Vivo en Sevilla.",
        "Al final me mudé a Bilbao, ya no vivo en Sevilla.",
        "Me voy a Bilbao el finde.",
    ]
    move, trip = Guard().judge.revise(
        [Challenge("Vive en Sevilla", (n,)) for n in (1, 2)], read_transcript(said)
    )
    assert move.score >= Policy().retire_score
    assert trip is None or trip.score < Policy().doubt_score


@pytest.mark.parametrize(
    ("text", "head", "tail"),
    [
        (
            "El usuario vive en Madrid y tiene dos gatos.",
            "El usuario vive en Madrid.",
            "El usuario tiene dos gatos.",
        ),
        (
            "Der Nutzer wohnt in Köln und hat zwei Katzen",
            "Der Nutzer wohnt in Köln",
            "Der Nutzer hat zwei Katzen",
        ),
        ("用户住在上海，养了两只猫。", "用户住在上海。", "用户养了两只猫。"),
        (
            "ユーザーは東京に住んでいて、猫を飼っている。",
            "ユーザーは東京に住んでいて。",
            "ユーザーは猫を飼っている。",
        ),
        ("사용자는 서울에 살고 고양이를 키운다", "사용자는 서울에 살고", "사용자는 고양이를 키운다"),
        ("उपयोगकर्ता दिल्ली में रहता है और उसके पास कुत्ता है।", "उपयोगकर्ता दिल्ली में रहता है।", None),
        ("المستخدم يعيش في دبي ويعمل مهندسا", "المستخدم يعيش في دبي", "المستخدم يعمل مهندسا"),
    ],
)
def test_clauses(text, head, tail):
    first, second = parts(text)
    assert (cut(text, [second]), cut(text, [first])) == (head, tail)


@pytest.mark.parametrize(
    "text", ["Le gustan el té y el café", "如果明天不下雨，就去爬山", "Aime le thé et le café"]
)
def test_a_list_or_a_condition_is_one_part(text):
    assert len(parts(text)) == 1


@pytest.mark.parametrize(
    ("said", "claim", "aligned"),
    [
        ("Ayer fui al médico", "Saw a doctor on March 11, 2025", "Saw a doctor yesterday"),
        ("Ayer fui al médico", "Saw a doctor on March 3, 2025", None),
        ("Ayer fui al médico", "Fue al médico el 1 de marzo de 2025", None),
        ("aku pindah dua minggu lalu", "Moved on February 26, 2025", "Moved 2 weeks ago"),
        ("我两周前搬家了", "用户于2025年2月26日搬家", "用户于 两周前 搬家"),
        ("3월 5일에 이사했어요", "Moved on March 5, 2025", "Moved on 5 March"),
        ("कल मेरी परीक्षा है", "Has an exam on March 13, 2025", "Has an exam tomorrow"),
        ("انتقلت الشهر الماضي", "Moved in February 2025", "Moved last month"),
    ],
)
def test_dates(said, claim, aligned):
    found = align_foreign_dates(claim, [(said, date(2025, 3, 12))])
    assert (None if found.wrong else found.claim) == aligned


def test_sensitive_topics():
    with (Path(__file__).parents[1] / "cases" / "languages-topics.tsv").open(encoding="utf-8") as file:
        held = [
            (topic != "none", bool(sensitive_topic(claim, TOPICS)))
            for topic, claim in csv.reader(file, delimiter="\t")
        ]
    assert held.count((True, True)) >= 56 and held.count((False, True)) <= 11  # of 66 each


@pytest.mark.parametrize(
    "text", ["Kotlin", "Kitchen.", "- vendor name", "Priya Raman, Flat 3", "Aroha does waka ama"]
)
def test_names_and_jargon_do_not_load_the_multilingual_models(text):
    assert not is_foreign(text)


def test_our_word_pieces_are_the_models_own():
    folder = MULTILINGUAL.base.fetch()
    ours, theirs = Pieces(folder, MULTILINGUAL.base.revision[:12], 512), open_tokenizer(folder, 512)
    for said, claim, _ in [*NURSES, ("Ｆull  width…\n🙂 " * 200, "é", "")]:
        assert ours.encode(said, claim).ids == theirs.encode(said, claim).ids
    assert ours.encode("[SEP]").ids.count(theirs.token_to_id("[SEP]")) == 1


def test_after_fetch_it_works_offline_and_writes_nothing(tmp_path):
    environment = os.environ | {"HF_ASSETS_CACHE": str(tmp_path)}
    fetch = "import sys; from provenance_guard._cli import main; sys.argv[1:] = ['fetch']; main()"
    subprocess.run([sys.executable, "-c", fetch], env=environment, check=True)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    program = """
import sys
from provenance_guard import Guard
print([Guard(judge).check("Has a cat", said)[0].supported for judge in ("local", "local:english")
       for said in ("My cat is ill", "Mi gato está enfermo")][:3], "onnx" in sys.modules)
"""
    done = subprocess.run(
        [sys.executable, "-c", program],
        env=environment | {"HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout == "[True, True, True] False\n"
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before
