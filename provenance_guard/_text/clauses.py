"""Splits a memory into its parts, and cuts parts out of it. A cut only ever removes characters."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise

from .grammars import GRAMMARS
from .sentences import Range, sentences, trimmed
from .words import WORD, is_content, size

VERB = (
    r"(?:(?:is|was|does|did|do|can|cannot|will|would|had|never|once|often|always|usually|no longer|\w+ly)\b"
    r"|(?:[a-z]+(?:[^s\W]s|ed|sses)|went|grew|got|took|made|bought|sold|left|quit|met|ran|won|lost|broke|kept"
    r"|spent|gave|found|began|wrote|taught|built|drove|ate|paid|felt|saw|chose)\b(?!['’]| (?:is|are|has)\b))"
)
"""What looks like the verb of a memory about someone."""

_PREDICATE = rf"(?:also |now |still |then )?{VERB}(?= (?!(?:and|or|of)\b)\S)"
_OWNED = r"(?:an?|his|her|their|two|three)\b"
_USER, _OTHER_PREDICATES, _OTHER_ADDITIONS = (
    "|".join(getattr(grammar, field) for grammar in GRAMMARS) for field in ("user", "predicate", "addition")
)
_JOINT = re.compile(
    rf"(?P<statement>;\s+|,? (?:and|but) (?=(?:they|he|she|(?:the )?[Uu]ser)\b)|, (?:and|but) (?={_OWNED}))"
    rf"|(?P<predicate>,? (?:and|but) (?={_PREDICATE})|, (?={_PREDICATE}[^,;]*, and {VERB})"
    rf"|{_OTHER_PREDICATES})"
    r"|(?P<addition>, (?=(?:and|but|which|who|where|while|with|as|so|including|[a-z]+(?:ing|ly))\b)"
    r"|,? (?=(?:because|although|despite|due to|so that|in order to)\b)"
    rf"| (?=(?:after|before|during|following|since|using|while)\b|(?:and|with) {_OWNED})|{_OTHER_ADDITIONS})"
)
_SUBJECT = re.compile(
    rf"{_USER}|(?:(?:[Tt]he )?[Uu]ser(?:['’]s [a-z-]+(?: [A-Z]\w+)?)?|They|[A-Z]\w+) (?={VERB})"
)
_QUOTED = re.compile(r"""(?<!\w)['"“‘][^\n]{1,400}?['"”’](?!\w)|[(（「『«][^()（）「」]{1,400}[)）」』»]""")
# What comes after these belongs to them: "helps with", "between a and b", "only if".
_OPEN_ENDED = re.compile(
    r"(?:\b(?:help|assistance|support|happy|familiar|comfortable|\w+ed|\w+ing|looks?|lives?|works?)$"
    r"|\b(?:between|both|either|whether|if|unless)\b[^,;]*$)"
)
_ABOUT_THE_USER = re.compile(rf"(?i){_USER}|(?:they|their|(?:the )?user|i|my)\b")
# Chinese, Japanese and Korean put a condition or a time first, and it is no claim by itself.
_SETS_THE_SCENE = re.compile(r"如果|因为|因為|由于|由於|虽然|雖然|もし|만약|[时時后後前日年月]$")
_POINTS_BACK = re.compile(r"\b(?:it|its|them|him|there|this|these|those)\b")
_FEWEST_WORDS = 2
_STOPS = ".。।"


class _Kind(Enum):
    STATEMENT = auto()
    """Has a subject of its own."""
    PREDICATE = auto()
    """Shares the subject of the statement before it."""
    ADDITION = auto()
    """Says more about the clause before it, and means nothing alone."""


@dataclass(frozen=True)
class _Clause:
    joint: int
    """Where the words that join it to the clause before begin."""
    start: int
    end: int
    kind: _Kind


def parts(text: str) -> list[Range]:
    """The ranges of a memory that can be true or false apart from each other."""
    return [(clause.start, clause.end) for clause in _clauses(text)]


def likeliest(chances: Mapping[Range, float]) -> list[Range]:
    """The parts that a finding on the whole is due to. Where none stands out, it is due to all."""
    highest = max(chances.values(), default=0.0)
    return [part for part, chance in chances.items() if chance >= min(0.5, highest / 2) or highest < 0.25]


def cut(text: str, failed: Collection[Range]) -> str | None:
    """The memory without the parts that touch a failed range, or None if nothing that stands is left."""
    clauses = _clauses(text)
    gone = {c for c in clauses if any(start < c.end and c.start < end for start, end in failed)}
    kept, subject, stands, left = "", None, False, False
    for clause in clauses:
        words, alive = text[clause.start : clause.end], clause not in gone
        if clause.kind is _Kind.STATEMENT:
            # "It is far away" may be about something that has been cut.
            orphan = clause != clauses[0] and not stands and not _ABOUT_THE_USER.match(words)
            found = None if orphan else _SUBJECT.match(words)
            subject = None if orphan else "" if re.match(VERB, words, re.I) else found and found[0]
            left = stands = alive and not orphan
            kept += (text[clause.joint : clause.end] if kept else words) if stands else ""
        elif alive and (stands if clause.kind is _Kind.ADDITION else left):
            kept, stands = kept + text[clause.joint : clause.end], True
        elif (
            alive
            and clause.kind is _Kind.PREDICATE
            and subject is not None
            and not _POINTS_BACK.search(words)
        ):
            kept, stands, left = kept + ". " * bool(kept) + subject + words, True, True
        elif clause.kind is _Kind.PREDICATE or not alive:
            stands = False
    if not gone or len(WORD.findall(kept)) + (not _SUBJECT.match(kept)) <= _FEWEST_WORDS:
        return None
    return kept[0].upper() + kept[1:] + text.rstrip()[len(text.rstrip().rstrip(_STOPS)) :][:1]


def _clauses(text: str) -> list[_Clause]:
    clauses: list[_Clause] = []
    quoted = [found.span() for found in _QUOTED.finditer(text)]
    for start, end in sentences(text):
        if clauses and not re.search(r"[.!?。！？।؟\n]", text[clauses[-1].end - 2 : start]):
            start = clauses.pop().start  # a long sentence, wrapped
        end = start + len(text[start:end].rstrip(_STOPS)) or end
        joints = [(clauses[-1].end if clauses else start, start, _Kind.STATEMENT)]
        for found in _JOINT.finditer(text, start, end):
            before = text[joints[-1][1] : found.start()]
            if _parts_there(before, found, quoted):
                joints.append((*found.span(), _Kind[str(found.lastgroup).upper()]))
        for (joint, first, kind), (stop, _, _) in pairwise([*joints, (end, end, _Kind.STATEMENT)]):
            if text[first:stop].strip():
                clauses.append(_Clause(joint, *trimmed(text, first, stop), kind))
    return clauses


def _parts_there(before: str, joint: re.Match[str], quoted: Collection[Range]) -> bool:
    words = WORD.findall(before)
    if any(start < joint.start() < end for start, end in quoted) or not any(map(is_content, words)):
        return False
    if size(before) > len(before):
        return len(before) >= 5 and not _SETS_THE_SCENE.search(before)
    if joint.lastgroup == "addition" and "," not in joint[0]:
        return len(words) >= 4 and not _OPEN_ENDED.search(before)
    return len(words) >= _FEWEST_WORDS
