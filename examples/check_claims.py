"""Judges claims against a conversation. Nothing is stored."""

from provenance_guard import Guard

messages = [
    {"role": "assistant", "content": "Do you have any pets?"},
    {"role": "user", "content": "Two cats. My wife wants a dog as well."},
]
for verdict in Guard().check(["Has two cats", "Is married", "Has a dog"], messages):
    grounds = verdict.evidence[0].quote if verdict.supported else verdict.reason
    print(f"{verdict.claim}: {verdict.provenance} ({grounds})")
