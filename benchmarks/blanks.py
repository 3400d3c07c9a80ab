"""How often `fill` restores a word of held-out text, and chooses rightly among confusable ones."""

import os
import random
import statistics
import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import kenlm
import symspellpy
import wordsegment

import inputs
import tallygram
from harness import Bench, agree, row

BLANKS, BRUTE_FORCED = 1000, 10
CONFUSABLE = "their", "there"


class Blank(NamedTuple):
    before: str
    word: str
    after: str

    @property
    def text(self) -> str:
        return f"{self.before} * {self.after}"


def blanks(bench: Bench) -> None:
    sentences = [line.split() for line in inputs.lines_of(bench.test) if "*" not in line]
    models = {"The corpus's model": tallygram.load(inputs.model(bench))}
    for package, files in (wordsegment, "*grams.txt"), (symspellpy, "frequency_*.txt"):
        lists = tallygram.import_counts(os.path.join(package.__path__[0], files), lowercase=True)
        models[f"`{package.__name__}`'s lists"] = lists.build()
    any_word = _drawn(sentences, str.isalpha)
    confused = _drawn(sentences, CONFUSABLE.__contains__)
    for name, model in models.items():
        _accuracy(f"{name}: a blank", any_word, model, words_only=True)
        _accuracy(f"{name}: their or there", confused, model, candidates=CONFUSABLE)
    own = models["The corpus's model"]
    by_next = sum(own.next_words(b.before, 1)[0][0] == b.word for b in any_word)
    row("A blank by `next`, from the left alone", 100 * by_next / BLANKS, unit="% right")
    commoner = max(Counter(blank.word for blank in confused).values())
    row("Always the commoner of their and there", 100 * commoner / BLANKS, unit="% right")
    _speed(own, kenlm.Model(inputs.probing(bench)), any_word)


def _drawn(sentences: list[list[str]], is_wanted: Callable[[str], bool]) -> list[Blank]:
    places = [(s, n) for s in sentences if len(s) <= 40 for n, w in enumerate(s) if is_wanted(w)]
    chosen = random.Random(0).sample(places, BLANKS)
    return [Blank(" ".join(s[:n]), s[n], " ".join(s[n + 1 :])) for s, n in chosen]


def _accuracy(work: str, asked: list[Blank], model: tallygram.Model, **options: object) -> None:
    right = sum(
        model.fill(blank.text, 1, **options)[0].word == model.tokenizer.normalise(blank.word)
        for blank in asked
    )
    row(work, 100 * right / len(asked), unit="% right")


def _speed(model: tallygram.Model, peer: kenlm.Model, asked: list[Blank]) -> None:
    """KenLM has no such call, so its side scores the text with each word of the vocabulary."""
    words, mine, theirs = [found.word for found in model.fill("*", None)], [], []
    for number, blank in enumerate(asked):
        started = time.perf_counter()
        best = model.fill(blank.text)[0].log10
        mine.append((filled := time.perf_counter()) - started)
        if number < BRUTE_FORCED:
            found = max(peer.score(f"{blank.before} {word} {blank.after}") for word in words)
            theirs.append(time.perf_counter() - filled)
            agree("The best text's score", best, found)
    row(
        "A blank, median", statistics.median(mine), "A loop over `kenlm`", statistics.median(theirs)
    )
