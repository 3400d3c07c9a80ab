"""How Google Books splits text into tokens, and how it spells tags and markers."""

import re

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
_CLITIC = r"'(?i:s|re|ve|ll|d|m)\b"
_MARKS = "\u0300-\u036f\u0483-\u0489\u0591-\u05bd\u05bf\u05c1\u05c2"
_TOKEN = re.compile(
    rf"\d+(?:[.,]\d+)+|(?<=\w){_CLITIC}|(?<!\S){_CLITIC}|<unk>"
    rf"|\w[\w{_MARKS}]*(?:(?!{_CLITIC})'\w[\w{_MARKS}]*)*|[^\s\ufeff]"
)


def spaced(text: str) -> str:
    """The text with one space between its tokens."""
    return " ".join(_TOKEN.findall(_NEGATION.sub(_negation, text.replace("’", "'"))))


def _negation(match: re.Match[str]) -> str:
    verb = match[1] or match[2]
    if full := _IRREGULAR.get(verb.lower()):
        verb = full.upper() if verb.isupper() else verb[0] + full[1:]
    return f"{verb} {'NOT' if match[0].isupper() else 'not'}"


def with_clitics_joined(tokens: list[str]) -> list[str]:
    joined: list[str] = []
    for token in tokens:
        if joined and (
            re.fullmatch(_CLITIC, token) or (joined[-1].lower(), token) == ("can", "not")
        ):
            joined[-1] += token
        else:
            joined.append(token)
    return joined
