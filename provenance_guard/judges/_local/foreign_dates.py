"""Puts the dates of other languages into English, so that one set of rules checks them all.

The words come from dateparser's tables, which rest on Unicode's CLDR.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from importlib import import_module
from typing import Any

from ..._models.language import READ, is_foreign
from .dates import MONTHS, WEEKDAYS, Aligned, align_dates

_COUNTS = {
    "es": "un|una dos tres cuatro cinco seis siete ocho nueve diez",
    "pt": "um|uma dois|duas três quatro cinco seis sete oito nove dez",
    "fr": "un|une deux trois quatre cinq six sept huit neuf dix",
    "de": "einem|einer zwei drei vier fünf sechs sieben acht neun zehn",
    "it": "un|una due tre quattro cinque sei sette otto nove dieci",
    "id": "se|satu dua tiga empat lima enam tujuh delapan sembilan sepuluh",
    "zh": "一 两|兩|二 三 四 五 六 七 八 九 十",
    "ja": "一 二 三 四 五 六 七 八 九 十",
    "ko": "한|일 두|이 세|삼 네 다섯 여섯 일곱 여덟 아홉 열",
    "hi": "एक दो तीन चार पाँच|पांच छह सात आठ नौ दस",
    "ar": "واحد اثنين ثلاثة|ثلاث أربعة|أربع خمسة|خمس ستة|ست سبعة|سبع ثمانية تسعة عشرة",
}
_SPOKEN = {
    "1 day ago": "anoche|ontem à noite|tadi malam|semalam|昨晚|昨夜|きのう|어젯밤|امبارح|مبارح|البارحة",
    "in 1 day": "あした|غدا|غداً|بكرة|بكرا",
    "3 day ago": "사흘 전",
    "2 day ago": "이틀 전|おととい|그저께|그제|परसों",
    "in 2 day": "pasado mañana|depois de amanhã|lusa|あさって|모레|परसों",
    "1 week ago": "semana pasada|上星期|上週|지난 주|저번 주|पिछले हफ्ते|पिछले हफ़्ते|पिछले सप्ताह|الأسبوع اللي فات",
    "in 1 week": "semana que viene|semana que vem|下星期|下週|다음주|अगले हफ्ते|अगले हफ़्ते|अगले सप्ताह|الأسبوع الجاي",
    "1 month ago": "mes pasado|上個月|지난 달|पिछले महीने|الشهر اللي فات",
    "in 1 month": "mes que viene|mês que vem|下個月|다음달|अगले महीने|الشهر الجاي",
    "1 year ago": "año pasado|l'an dernier|지난해|العام الماضي",
    "in 1 year": "año que viene|ano que vem|l'an prochain|العام القادم|العام المقبل",
}
"""What people say, where the tables have only what is written."""
_SPOKEN_COUNTED = {
    r"\1 week ago": "N ?(?:个|個)?(?:星期|週)前|N (?:हफ्ते|हफ़्ते) पहले|منذ N أسابيع",
    r"\1 month ago": "N ?(?:個月|ヶ月|ヵ月|カ月)前|N महीने पहले|منذ N أشهر",
    r"\1 year ago": "N साल पहले|منذ N سنوات",
    r"in \1 day": "en N días|daqui a N dias|N hari lagi|N दिन बाद|بعد N أيام",
    r"in \1 week": "en N semanas?|daqui a N semanas?|N minggu lagi|N (?:हफ्ते|हफ़्ते) बाद|بعد N أسابيع",
}
_TABLES_NUMBER = r"(\d++[.,]?\d*+)"
_RELATIVE = re.compile(r"(?P<ahead>in )?(?P<count>\d|\\1) (?P<unit>day|week|month|year)(?(ahead)| ago)")
# Chinese, Japanese and Korean words need no space round them. Others do.
_LETTER = r"[a-zà-ÿ\u0621-\u064a\u0900-\u0963]"
_EASTERN = re.compile(
    r"(?:(\d{4}) ?[年년] ?)?(1[0-2]|0?[1-9]) ?[月월](?: ?(\d\d?) ?[日号號일])?|(\d{4}) ?[年년]"
)

_Rule = tuple[re.Pattern[str], Callable[[re.Match[str]], str]]


@dataclass(frozen=True)
class _Gloss:
    text: str
    originals: Mapping[str, str]
    """For each piece of English that was put in, the words that it stands for."""


def align_foreign_dates(claim: str, said: Sequence[tuple[str, date]]) -> Aligned:
    """`align_dates`, for texts of which some are not in English."""
    ours = _gloss(claim, _absolute_rules()) if is_foreign(claim) else _Gloss(claim, {})
    rules = (*_absolute_rules(), *_relative_rules())
    theirs = [(_gloss(text, rules) if is_foreign(text) else _Gloss(text, {}), sent) for text, sent in said]
    aligned = align_dates(ours.text, [(gloss.text, sent) for gloss, sent in theirs])
    if aligned.claim == ours.text:
        return Aligned(claim, aligned.wrong and _restored(aligned.wrong, [ours]))
    return Aligned(_restored(aligned.claim, [ours, *(g for g, _ in theirs)] if ours.originals else []))


def _gloss(text: str, rules: Sequence[_Rule]) -> _Gloss:
    found = [(match, wording(match)) for pattern, wording in rules for match in pattern.finditer(text)]
    found.sort(key=lambda item: (item[0].start(), -item[0].end()))
    glossed, originals, done = "", {}, (0, 0)
    for match, english in found:
        # One word may have two meanings: Hindi has the same for yesterday and tomorrow.
        if match.start() >= done[1] or (match.span() == done and english not in originals):
            glossed += f"{text[done[1] : match.start()]} {english} "
            originals[english], done = match[0], match.span()
    return _Gloss(" ".join((glossed + text[done[1] :]).split()), originals)


def _restored(text: str, glosses: Sequence[_Gloss]) -> str:
    for gloss in glosses:
        for english, words in gloss.originals.items():
            text = text.replace(english, words).replace(english.removeprefix("in "), words)
    return text


def _words(pattern: str) -> re.Pattern[str]:
    # Arabic joins "and" to the next word.
    return re.compile(rf"(?:(?<!{_LETTER}|\d)|(?<=\bو))(?:{pattern})(?!{_LETTER})", re.IGNORECASE)


def _tables() -> Iterator[tuple[str, Mapping[str, Any]]]:
    for language in READ[1:]:
        yield language, import_module(f"dateparser.data.date_translation_data.{language}").info


def _names(english: Sequence[str]) -> dict[str, str]:
    """Without abbreviations, which are often other words: "mar", "set", "dom"."""
    return {
        name.lower(): word.title()
        for language, table in _tables()
        for word in english
        for name in table[word]
        if len(name) > (2 if language in ("hi", "ar", "ja", "ko") else 1 if language == "zh" else 3)
        or name in ("mai", "mei", "मई")
        if not re.search(r"\d|[(.]", name)
    }


def _either(words: Mapping[str, Any]) -> str:
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True)))


@cache
def _absolute_rules() -> Sequence[_Rule]:
    months = _names(MONTHS)
    spelled = rf"(?:(\d\d?)(?:er|º|°|\.)? (?:de )?)?({_either(months)})(?:,? (?:del? )?(\d{{4}}))?"

    def english(year: str | None, month: str | None, day: str | None) -> str:
        return " ".join(filter(None, (day or "in", month, year)))

    return (
        (_words(spelled), lambda m: english(m[3], months[m[2].lower()], m[1])),
        (_EASTERN, lambda m: english(m[1] or m[4], m[2] and MONTHS[int(m[2]) - 1].title(), m[3])),
    )


@cache
def _relative_rules() -> Sequence[_Rule]:
    weekdays = _names(WEEKDAYS)
    counts = {
        word: n
        for row in _COUNTS.values()
        for n, same in enumerate(row.split(), 1)
        for word in same.split("|")
    }
    number = rf"(\d{{1,3}}|{_either(counts)}) ?"
    ways = list(_SPOKEN.items())
    ways += [(key, ways.replace("N ", "N").replace("N", number)) for key, ways in _SPOKEN_COUNTED.items()]
    for _, table in _tables():
        ways += [(key, _either(dict.fromkeys(words))) for key, words in table["relative-type"].items()]
        ways += [
            (key, "|".join(patterns).replace(f"{_TABLES_NUMBER} ", number).replace(_TABLES_NUMBER, number))
            for key, patterns in table["relative-type-regex"].items()
        ]

    def rule(key: re.Match[str], pattern: str) -> _Rule:
        def english(match: re.Match[str]) -> str:
            word = next(filter(None, match.groups()), key["count"]).lower()
            return _in_english(
                counts.get(word) or int(word), key["unit"], bool(key["ahead"]), bool(match.lastindex)
            )

        return _words(pattern), english

    relative = (rule(found, pattern) for key, pattern in ways if (found := _RELATIVE.fullmatch(key)))
    return (_words(_either(weekdays)), lambda match: weekdays[match[0].lower()]), *relative


def _in_english(count: int, unit: str, ahead: bool, counted: bool) -> str:
    if counted or count > 1:
        return f"in {count} {unit}s" if ahead else f"{count} {unit}s ago"
    step = count if ahead else -count
    return (
        ("today", "tomorrow", "yesterday")[step]
        if unit == "day"
        else f"{('this', 'next', 'last')[step]} {unit}"
    )
