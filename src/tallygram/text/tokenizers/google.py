"""How Google Books splits text into tokens, and how it spells tags and markers."""

import re
from functools import cache

from tallygram.text.tokenizers.characters import APOSTROPHES, QUOTES
from tallygram.text.tokenizers.languages import RULES_OF

_TAGS = r"(?:NOUN|VERB|ADJ|ADV|PRON|DET|ADP|NUM|CONJ|PRT|X|\.)"
# These three are also valid RE2, for Arrow and DuckDB.
TAG_ALONE = rf"^_{_TAGS}_$"
TAG_SUFFIX = rf"^(.+)(_{_TAGS})$"
DEPENDENCY = r"^_ROOT_$|.=>."
MARKERS = {"_START_": "<s>", "_END_": "</s>"}
# An exported word that would be mistaken for one of those ends in this invisible character.
ESCAPE = "\u2060"
MISTAKABLE = "|".join([TAG_ALONE, TAG_SUFFIX, DEPENDENCY, "^_START_$", "^_END_$", f"{ESCAPE}$"])

_NEGATION = re.compile(r"(?i)\b(?:(can)not|(\w+?)n't)\b")
_IRREGULAR = {"ca": "can", "wo": "will", "sha": "shall"}
CLITIC = r"'(?i:s|re|ve|ll|d|m)\b"
_MARKS = "\u0300-\u036f\u0483-\u0489\u0591-\u05bd\u05bf\u05c1\u05c2"
_WORDS = (
    rf"\d+(?:[.,]\d+)+|(?<=\w){CLITIC}|(?<!\S){CLITIC}|<unk>"
    rf"|\w[\w{_MARKS}]*(?:(?!{CLITIC})'\w[\w{_MARKS}]*)*|[^\s\ufeff]"
)
# None of these is also a word, so its stop is never only the end of a sentence.
_ABBREVIATIONS = (
    "mr mrs ms messrs mme mlle dr prof rev hon st mt capt col gen lt lieut sgt gov jr sr esq vs cf "
    "viz etc inc ltd co corp bros dept pp vol vols ed eds jan feb aug sept oct nov dec ph\\.d "
    "cfr см др рис тыс стр ст пр св гг"
)
_BEFORE_NUMBERS = "no nos fig figs art ch chap sec"
_CYRILLIC = "[\u0400-\u0481]+"
_PLAIN = dict.fromkeys(APOSTROPHES[1:], "'") | dict.fromkeys(QUOTES[1:], '"') | {"—": "--"}


def spaced(text: str, language: str, rules: int) -> str:
    """The text with one space between its tokens."""
    if not text.isascii():
        for odd in "’" if rules == 1 else _PLAIN:
            text = text.replace(odd, _PLAIN[odd])
    if "'" in text or "nnot" in text.lower():  # the pattern is slow to find nothing
        text = _NEGATION.sub(_negation, text)
    return " ".join(_token(language, rules).findall(text))


@cache
def _token(language: str, rules: int) -> re.Pattern[str]:
    if rules == 1:
        return re.compile(_WORDS)
    letter, elisions = r"[^\W\d_]", RULES_OF["fr"].elisions if language == "fr" else "d l"
    abbreviation = (
        rf"(?:{letter}\.){{2,}}|(?:{_any(_ABBREVIATIONS)}|(?![iяàèé])[a-zа-яà-öø-ÿ])\.(?![.\d])"
        rf"|{_any(_BEFORE_NUMBERS)}\.(?=\s*\d)"
    )
    return re.compile(
        r"(?=\S)(?:[a-zA-Z]++(?=[ ,])|"  # the commonest case, first for speed
        rf"(?=\w{{1,7}}+[.'])(?i:{abbreviation}|{_any(elisions)}(?!{CLITIC})')"
        rf"|{_CYRILLIC}(?:-{_CYRILLIC})+(?!\w)|--+|\.\.+|{_WORDS})"
    )


def _any(words: str) -> str:
    return f"(?:{words.replace(' ', '|')})"


def _negation(match: re.Match[str]) -> str:
    verb = match[1] or match[2]
    if full := _IRREGULAR.get(verb.lower()):
        verb = full.upper() if verb.isupper() else verb[0] + full[1:]
    return f"{verb} {'NOT' if match[0].isupper() else 'not'}"
