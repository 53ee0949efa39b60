"""Rewords what a reply says of "you", "I" or "she" as a memory about "User", which is what judges read."""

import re

from .clauses import VERB
from .sentences import Range
from .words import NUMBERS

_ADVERB = r"also|still|just|never|often|always|already|sometimes|both|now|once|even|\w{3,}(?<!p)ly"
_AUXILIARY = r"(?:is|are|was|were|has|have|had|will|can|does|did)(?:n't)?"
_FORMS = {"are": "is", "am": "is", "were": "was", "have": "has", "do": "does"}
_SHORT = {"re": "is", "m": "is", "s": "is", "ve": "has", "ll": "will", "d": "would"}
_UNCHANGED = re.compile(
    rf"(?!\w+eed\b){VERB}|(?:and|can|could|may|might|must|should|won|said|told|came|put|set|hurt|cut|became|knew"
    r"|thought|fell|slept|brought|sent|took|read|didn|wasn|couldn|wouldn)\b"
)
_OPENINGS = (
    (r"(?:as|being|for) (?=an? |the |someone|one )", "User is "),
    (r"(?:being|as) ", "User is "),
    (r"((?:an?|someone) .+?) like (?:you|yourself)\b", r"User is \1"),
    (r"(.+?) like (?:you|yourself)$", r"User is one of the \1"),
    (r"having (?=(?:just |recently )?\w+)", "User has "),
    (r"(?=(?!\w*thing)\w{2,}ing )", "User is "),
    (r"(?:the|this) (?=\w+)(?!user\b)", "User's "),
)
_FONDNESS = re.compile(
    r"(?i)your (?:\w+ )?(love|passion|fondness|interest|taste|enthusiasm|preference) (?:of|for|in) "
)
_OPENS_A_CLAUSE = re.compile(r"(?i)(?:^|[.!?:;\n*-]|\b(?:since|because|that|know|said|mentioned|as|but))\s*$")


def about_user(reply: str, stretch: Range) -> str:
    text = " ".join(re.sub(r"[*_`]", "", reply[slice(*stretch)]).replace("’", "'").split())
    if re.match(r"(?i)(?:your|my|his|her|their) ", text):
        text = re.sub(r"^\w+", "your", text)
        text = text if _is_a_statement(reply, stretch, text) else _owned(text)
    elif not re.match(r"(?i)(?:you|i|he|she|they|we)\b", text):
        text = next(
            (
                found.expand(opening) + text[0].lower() * (not found[0]) + text[found.end() or 1 :]
                for pattern, opening in _OPENINGS
                if (found := re.match(pattern, text, re.IGNORECASE))
            ),
            re.sub(r"^\[[^\]]*\]|^[^\[]*\]", "User", text),
        )
    return _in_third_person(text) + "."


def _is_a_statement(reply: str, stretch: Range, text: str) -> bool:
    """ "Your son plays chess" is one, and "your two cats" is not."""
    main = re.split(r"\b(?:who|which|that|you)\b", text)[0]
    if re.search(rf"\b{_AUXILIARY}\b", main):
        return True
    whole_clause = _OPENS_A_CLAUSE.search(reply[max(stretch[0] - 20, 0) : stretch[0]]) and re.match(
        r"\W*(?:[.,;!\n]|$|(?:and|so|but)\b)", reply[stretch[1] : stretch[1] + 20]
    )
    return bool(whole_clause and re.search(rf"^your \S+ (?:\S+ )*?{VERB} \S", main))


def _owned(phrase: str) -> str:
    if fond := _FONDNESS.match(phrase):
        verb = {"interest": "is interested in", "preference": "prefers"}.get(fond[1].lower(), "likes")
        return f"User {verb} {phrase[fond.end() :]}"
    thing = phrase.removeprefix("your ").removeprefix("own ")
    head = re.split(r",| (?:of|to|in|at|as|for|with|on|from|who|that|under|you) ", thing)[0]
    if "'s " in head:
        return phrase
    several = re.search(r"[^su]s$|children$", head) or head.split()[0] in NUMBERS
    return f"User has {'' if several else 'an ' if thing[0].lower() in 'aeiou' else 'a '}{thing}"


def _in_third_person(text: str) -> str:
    # "I" is the user only in a text that is written in their voice.
    writer = "you" if re.search(r"(?i)\byour?\b", text) else "I|he|she|they|we"
    subject = re.compile(rf"(?i)^(?:{writer})(?:'(\w+)| ((?:(?:{_ADVERB}) )*)([\w']+))?(?!\w)")
    text = subject.sub(_with_verb, text, 1)
    if writer != "you":
        text = re.sub(r"(?i)\bmy\b", "your", re.sub(r"\b(?:I|me)\b", "you", text.replace("I'm", "you're")))
    text = re.sub(r"(?i)\byour\b", "their" if text.startswith("User") else "User's", text, count=1)
    if "User" not in text:
        text = re.sub(r"(?i)\byou\b", "User", text, count=1)
    for word, third in (("your", "their"), ("yourself", "themselves"), ("yours", "theirs"), ("you", "they")):
        text = re.sub(rf"(?i)\b{word}\b", third, text)
    return text


def _with_verb(found: re.Match[str]) -> str:
    short, adverbs, verb = found.groups()
    if not verb:
        return f"User {_SHORT.get((short or '').lower(), '')}".strip()
    stem, negation, _ = verb.partition("n't")
    if stem in _FORMS:
        verb = _FORMS[stem] + negation
    elif not (negation or _UNCHANGED.match(verb)):
        verb = re.sub(r"(?<=[^aeiou])y$", "ie", verb) + (
            "es" if re.search(r"(?:[osxz]|[cs]h)$", verb) else "s"
        )
    return f"User {adverbs}{verb}"
