"""Short, slow and obvious versions of what tallygram computes, to test it against."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from fractions import Fraction
from functools import cache

BOS, EOS, UNK = "<s>", "</s>", "<unk>"


def whitespace_lines(text):
    lines = text.split("\n")
    return [re.findall(r"[^\0\t\r ]+", line) for line in (lines if lines[-1] else lines[:-1])]


def words(text):
    """The `words` tokenizer, for text whose only marks are U+0300 to U+036F."""
    han, mark = "[\u4e00-\u9fff\u3041-\u3096\u30a1-\u30fa]", "[\u0300-\u036f]"
    letter = rf"(?:(?!{han})\w)"
    run = rf"{letter}(?:{letter}|{mark})*"
    pattern = rf"<unk>{mark}*|{run}(?:['’]{run})*|\S{mark}*"
    tokens = re.findall(pattern, unicodedata.normalize("NFC", text))
    return [token if token.startswith("’") else token.replace("’", "'") for token in tokens]


def count(sentences, order):
    counts = Counter()
    for sentence in sentences:
        tokens = (BOS, *sentence, EOS)
        for n in range(1, order + 1):
            counts.update(tokens[start : start + n] for start in range(len(tokens) - n + 1))
    return counts


def children_of(counts):
    children = defaultdict(dict)
    for ngram, value in counts.items():
        if ngram != (BOS,):
            children[ngram[:-1]][ngram[-1]] = value
    return children


def stupid_backoff(counts, alpha):
    """With alpha = 0 this is MLE."""
    total = sum(children_of(counts)[()].values())

    def score(word, history):
        if not history:
            return max(counts.get((word,), 0), alpha > 0) / total
        if (*history, word) in counts:
            return counts[(*history, word)] / counts[history]
        return alpha * score(word, history[1:])

    return score


def discounts_of(t):
    """`t[k]` is the number of n-grams with a count of k."""
    if t[1] and t[2] and t[3]:
        y = Fraction(t[1], t[1] + 2 * t[2])
        if min(estimated := [0] + [k - (k + 1) * y * t[k + 1] / t[k] for k in (1, 2, 3)]) >= 0:
            return estimated
    return [0, 0.5, 1, 1.5]


def kneser_ney(counts, order, thresholds=(0,)):
    left = Counter(ngram[1:] for ngram in counts)
    adjusted = {g: c if len(g) == order or g[0] == BOS else left[g] for g, c in counts.items()}
    children, discounts = children_of(adjusted), {}
    for n in range(1, order + 1):
        t = Counter(a for g, a in adjusted.items() if len(g) == n and g != (BOS,))
        discounts[n] = discounts_of(t)

    def is_kept(ngram):
        threshold = thresholds[min(len(ngram), len(thresholds)) - 1]
        return counts.get(ngram, 0) > threshold or ngram in ((BOS,), (EOS,), (UNK,))

    vocabulary = {word for word in children[()] if is_kept((word,))} | {UNK}

    def probability(word, history):
        lower = probability(word, history[1:]) if history else 1 / len(vocabulary)
        family, discount = children.get(history), discounts[len(history) + 1]
        if not family:
            return lower
        own = {w: a - discount[min(a, 3)] for w, a in family.items() if is_kept((*history, w))}
        total = sum(family.values())
        return float((own.get(word, 0) + (total - sum(own.values())) * lower) / total)

    return probability, vocabulary


def cut_kneser_ney(listed, order, tokens=0, weight=1):
    """For any table of counts. `tokens` is the corpus's size, and `weight` what tuning fits."""
    counts, after, before = Counter(listed), defaultdict(list), defaultdict(list)
    least = {n: min((c for g, c in listed.items() if len(g) == n), default=0) for n in range(17)}
    doubtful = set()
    for n in range(order, 1, -1):
        for ngram in [g for g in counts if len(g) == n]:
            after[ngram[:-1]].append(counts[ngram])
            before[ngram[1:]].append(counts[ngram])
        for ngram in {g for g in [*after, *before] if len(g) == n - 1}:
            implied = max(sum(after.get(ngram, [])), sum(before.get(ngram, [])))
            if implied > counts[ngram]:
                counts[ngram] = implied
                doubtful.add(ngram)

    def missing(ngram, side):
        held = side.get(ngram, [])
        floor = least[len(ngram) + 1] * len(held) * (ngram in doubtful)
        return max(counts[ngram] - sum(held), floor)

    lacks = {g: missing(g, after) for g in counts if len(g) < order and g[-1] != EOS}
    lacks[()] = max(tokens - sum(c for g, c in counts.items() if len(g) == 1), 0)
    adjusted = {
        g: c if len(g) == order or g[0] == BOS else len(before.get(g, [])) + missing(g, before)
        for g, c in counts.items()
        if len(g) <= order
    }
    discounts = {}
    for n in range(1, order + 1):
        lacking = sum(count for history, count in lacks.items() if len(history) < n)
        t = Counter(a for g, a in adjusted.items() if len(g) == n and g != (BOS,))
        t[1] += lacking * (least[n] == 2)
        discounts[n] = discounts_of(Counter() if lacking and least[n] > 2 else t)
    children = children_of(adjusted)
    children[()][UNK] = children[()].get(UNK, 0) + lacks.pop(())

    @cache
    def probability(word, history):
        family, discount = children.get(history, {}), discounts[len(history) + 1]
        lower = {w: probability(w, history[1:]) if history else 1 / len(family) for w in family}
        own_lower = probability(word, history[1:]) if history else 1 / len(family)
        if not family:
            return own_lower
        reserved, left = (
            weight * lacks.get(history, 0),
            1 - sum(lower[w] for w in family if (*history, w) in listed),
        )
        total = sum(family.values()) + reserved
        spared = sum(discount[min(a, 3)] for a in family.values())
        spared, reserved = (spared + reserved, 0) if left < 1e-3 else (spared, reserved / left)
        if word in family:
            share = spared + reserved * ((*history, word) not in listed)
            return (family[word] - discount[min(family[word], 3)] + share * own_lower) / total
        return (spared + reserved) * own_lower / total

    return probability, set(children[()])


def token_scores(probability, vocabulary, sentence, order):
    tokens = [BOS, *(word if word in vocabulary else UNK for word in sentence), EOS]
    values = [
        probability(tokens[place], tuple(tokens[max(place - order + 1, 0) : place]))
        for place in range(1, len(tokens))
    ]
    return [math.log10(value) if value else -math.inf for value in values]


def read_arpa(text):
    """{n-gram: (log10 probability, log10 back-off)} from tab-separated ARPA."""
    rows = {}
    for line in text.split("\n"):
        if "\t" in line:
            probability, ngram, *backoff = line.split("\t")
            rows[tuple(ngram.split(" "))] = (
                float(probability),
                float(backoff[0]) if backoff else 0.0,
            )
    return rows
