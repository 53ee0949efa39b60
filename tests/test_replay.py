"""`miragebench replay`, with the real local judge."""

import json

import pytest

from mem0_support import user

STREAM = {
    "id": "ana",
    "exchanges": [
        {
            "at": "2025-01-05T10:00:00",
            "messages": [user("I live in Bristol and I have a cat.")],
            "memories": [
                {"text": "User lives in Bristol", "supported": True},
                {"text": "User has a cat", "supported": True},
                {"text": "User is an airline pilot", "supported": False},
            ],
        },
        {
            "at": "2025-02-05T10:00:00",
            "messages": [user("I've left Bristol for good. I still have my cat.")],
            "memories": [{"text": "user has a cat.", "supported": True}],
            "ends": ["User lives in Bristol", "User is an airline pilot"],
        },
    ],
}


@pytest.mark.parametrize(("options", "users"), [((), 2), (("--users", 1), 1)])
def test_it_follows_each_memory(bench, tmp_path, options, users):
    path = tmp_path / "stream.jsonl"
    path.write_bytes(b"\xef\xbb\xbf" + f"{json.dumps(STREAM)}\r\n\r\n".encode() * 2)
    report = json.loads(bench("replay", path, "--json", *options).out)
    counts = {name: (score["count"] / users, score["n"] / users) for name, score in report["scores"].items()}
    assert counts == {
        "admitted": (3, 4),
        "cut": (0, 4),
        "held": (1, 4),
        "retired": (1, 4),
        "in_doubt": (0, 4),
        "readable_at_the_end": (2, 4),
        "true_admitted": (3, 3),
        "false_admitted": (0, 1),
        "due_retired": (1, 1),
        "others_retired": (0, 2),
    }
    assert report["cpu_seconds_a_memory"]["bare"] > 0


def test_joined_streams_are_one_user_and_details_name_what_was_held(bench, tmp_path):
    (path := tmp_path / "stream.jsonl").write_text(f"{json.dumps(STREAM)}\n" * 2)
    printed = bench("replay", path, "--join", "--details").out
    assert "8 recorded memories of 1 user" in printed
    assert "airline pilot" in printed


@pytest.mark.parametrize(
    ("exchange", "cause"),
    [
        ({"messages": [user("hi")]}, "no memories"),
        ({"messages": [user("hi")], "at": "soon"}, "line 1: observed_at 'soon'"),
        ({"messages": [user("hi")], "memories": [{"id": 1}]}, "exchanges.0.memories.0.text"),
    ],
)
def test_a_bad_stream_is_refused_with_its_cause(bench, tmp_path, exchange, cause):
    (path := tmp_path / "stream.jsonl").write_text(json.dumps({"exchanges": [exchange]}))
    assert cause in bench("replay", path, code=2).err
