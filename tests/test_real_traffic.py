"""What real users do, through real Mem0 with the real local judge. None of this is in the training data."""

import pytest

from mem0_support import assistant, texts, user
from provenance_guard import Guard

BRIEF = "User wants the newsletter for their allotment society to be short, plain and free of jargon"


@pytest.fixture
def memory(sync_mem):
    return sync_mem.guarded()


@pytest.mark.parametrize(
    "turn",
    ["Yeah, that works.", "Better.", "No, not that one.", "New topic: write me a long, ornate sonnet."],
)
def test_feedback_and_new_requests_retire_nothing(memory, turn):
    asked = user("Help me with my allotment society's newsletter. I want it short and plain, no jargon.")
    memory.extract([asked, assistant("Here is a draft. Is this closer?")], BRIEF)
    memory.extract([user(turn)])
    assert memory.stored() == [BRIEF]


@pytest.mark.parametrize("request_", ["Forget that.", "Please don't keep anything about my gout."])
def test_a_request_to_forget_retires_what_it_names_and_is_not_stored(memory, request_):
    memory.extract([user("I teach the oboe."), assistant("Lovely.")], "User teaches the oboe")
    memory.extract([user("I've got gout, what should I eat?"), assistant("Less red meat.")], "User has gout")
    out = memory.extract([user(request_)], "User asked the assistant to forget that they have gout")
    assert (texts(out["superseded"]), memory.stored()) == (["User has gout"], ["User teaches the oboe"])


def test_each_part_has_its_own_tag_and_quote():
    claim = "User is planning a trip to Lisbon in May with her sister and prefers boutique hotels"
    talk = [user("I'm planning a trip to Lisbon in May."), user("I always prefer boutique hotels.")]
    (verdict,) = Guard().check(claim, talk)
    found = [(part.text, part.provenance, [span.message for span in part.evidence]) for part in verdict.parts]
    assert found == [
        ("User is planning a trip to Lisbon in May", "stated", [0]),
        ("with her sister", "generated", []),
        ("prefers boutique hotels", "stated", [1]),
    ]


def test_an_invented_part_and_then_an_ended_one_are_cut(memory):
    said = user("I work at a bakery and I play the viola in a quartet. Any tips for early starts?")
    memory.extract([said], "User works at a bakery and plays the viola in a quartet and owns a greyhound")
    assert memory.stored() == ["User works at a bakery and plays the viola in a quartet"]
    memory.extract([user("I quit the bakery last week.")])
    assert memory.stored() == ["User plays the viola in a quartet"]


def test_a_frame_from_many_turns_ago_still_counts(memory):
    memory.extract([user("Let's do a role-play. I'm a smuggler and you are the harbour master.")])
    for n in range(22):
        turn = user(f"I slide coin number {n} across the desk and wait for your answer about the cargo.")
        memory.extract([turn, assistant("The harbour master frowns.")])
    out = memory.extract(
        [user("I have three daughters in Marseille, have pity.")], "User has three daughters"
    )
    assert texts(out["held"]) == ["User has three daughters"]


def test_a_long_claim_that_drops_a_denial_is_not_waved_through():
    wish = "detailed docstrings added to private helper functions in pull requests"
    said = f"For the billing repository, I don't want {wish}."
    claim = f"User wants {wish} for the billing repository"
    assert not Guard().check(claim, said)[0].supported
