"""Models from counts that lack rows, or whose orders disagree."""

import math
import random
import warnings
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
import tallygram
from reference import BOS, EOS
from support import TOY, as_text, corpora, module, rows_of, shared
from tallygram.building.weight_search import best_weight


def imported(rows, **options):
    Path("a.tsv").write_text("".join(f"{' '.join(g)}\t{c}\n" for g, c in rows.items()), "utf-8")
    return tallygram.import_counts("a.tsv", **options)


@pytest.fixture(scope="module")
def island():
    return tallygram.count(shared("answer-keys/train.txt"), order=3, tokenizer="whitespace")


def perplexity(model):
    return model.evaluate_files(shared("answer-keys/test.txt")).perplexity_without_oov


@given(corpora, st.integers(2, 4), st.randoms(use_true_random=True), st.data())
def test_every_history_sums_to_one(sentences, order, generator, data):
    counts = reference.count([*sentences, ["a"] * 4], order)
    rows = {
        ngram: count * generator.choice([1, 1, 1, 40, 10**15])
        for ngram, count in counts.items()
        if set(ngram) == {"a"} or generator.random() < 0.7
    }
    importing = [{}, {"words_only": True}, {"vocabulary": ["a", "b"]}]
    building = [{}, {"prune": [0, 1]}, {"eos": False}, {"closed_vocabulary": ["a", "z"]}]
    building += [{"smoothing": "witten-bell"}, {"max_ngrams": 18}, {"interpolate_unigrams": False}]
    store = imported(rows, **data.draw(st.sampled_from(importing)))
    model = store.build(**data.draw(st.sampled_from(building)))
    for history in {ngram[:-1] for ngram in counts}:
        following = model.next_words(" ".join(history), None, bos=False)
        assert sum(share for _, share in following) == pytest.approx(1, abs=2e-4), history


@pytest.mark.parametrize("ngram", ["the", "<s>", "</s>", "of the", "<s> I", "said the doctor"])
def test_leaving_out_one_row_barely_moves_perplexity(island, ngram):
    rows = rows_of(island)
    del rows[tuple(ngram.split())]
    assert perplexity(imported(rows).build()) == pytest.approx(perplexity(island.build()), rel=0.02)


@pytest.mark.parametrize("least", [2, 3, 5])
def test_cut_counts_do_as_well_as_pruning_the_whole(island, least):
    rows = {g: c for g, c in rows_of(island).items() if c >= least or len(g) == 1}
    pruned = island.build(prune=[0, least - 1])
    assert perplexity(imported(rows).build()) < 1.02 * perplexity(pruned)


@pytest.mark.parametrize(
    "cut", ["min_count", "words_only", "vocabulary", "shards", "random", "years", "scaled", "size"]
)
def test_no_model_loses_to_its_own_unigrams(island, cut):
    rows, generator, options = rows_of(island), random.Random(0), {}
    if cut == "years":
        lines = shared("answer-keys/train.txt").read_text("utf-8").splitlines(keepends=True)
        for year in range(3):
            Path(f"190{year}.txt").write_text("".join(lines[year::3]), "utf-8")
        dated = tallygram.count(
            "19*.txt", order=3, year_pattern=r"(\d{4})\.txt", tokenizer="whitespace"
        )
        dated.export("shards")
        store = tallygram.import_google_books("shards", min_count=3, tokenizer="whitespace")
        options = {"years": "1900-1901"}
    elif cut in ("shards", "random"):
        is_kept = (
            (lambda g: g[0][:2] == "th") if cut == "shards" else lambda _: generator.random() < 0.5
        )
        store = imported({g: c for g, c in rows.items() if len(g) == 1 or is_kept(g)})
    elif cut == "scaled":
        store = imported({g: c * 40 ** (len(g) > 1) for g, c in rows.items() if c > 1})
    else:
        values = {"words_only": True, "vocabulary": shared("answer-keys/vocab.txt")}
        store = imported(rows, **({cut: values[cut]} if cut in values else {"min_count": 3}))
        options = {"max_ngrams": 2000} if cut == "size" else {}
    assert perplexity(store.build(**options)) < 0.95 * perplexity(store.build(order=1, **options))


@pytest.mark.parametrize("power", [-9, -2.3, 0, 0.6, 4.2, 20])
def test_the_search_finds_the_best_weight_in_its_range(power):
    found = best_weight(lambda weight: math.hypot(math.log2(weight) - power, 2))
    assert math.log2(found) == pytest.approx(min(max(power, -6), 10), abs=0.25)


def test_tuning_weighs_the_missing_counts_more_for_text_of_another_kind(island):
    store = imported(rows_of(island), min_count=3)
    lines = shared("answer-keys/test.txt").read_text("utf-8").splitlines()
    backwards = [line.split()[::-1] for line in lines]
    Path("tune.txt").write_text(as_text(backwards[::2]), "utf-8")
    plain, tuned, other = store.build(), store.build(tune="tune.txt"), as_text(backwards[1::2])
    assert tuned.evaluate(other)[1] < 0.9 * plain.evaluate(other)[1]
    weight = tuned.info()["missing_weight"]
    assert weight > 2
    probability, _ = reference.cut_kneser_ney(rows_of(store), 3, store.totals.tokens, weight)
    for word in "was", "the":
        expected = math.log10(probability(word, ("<s>", "I")))
        assert tuned.score(word, eos=False, context="I") == pytest.approx(expected, abs=1e-4)
    Path("tune.txt").write_text("qzqz zqzq\n")
    with pytest.raises(tallygram.TallygramError, match="no words that the counts know"):
        store.build(tune="tune.txt")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"a": 5, "b": 9, "a b": 4, "a a": 2}, "'a' has a count of 5, but 2-grams that begin .* 6"),
        ({"a": 9, "b": 2, "a b": 4}, "'b' has a count of 2, but 2-grams that end with it .* 4"),
        ({"a": 9, "a a": 3, "a a a": 4}, "'a a' has a count of 3, but 3-grams"),
        ({"a": 9, "a b": 4, "<s> a": 5}, None),
    ],
)
def test_an_import_says_when_the_orders_disagree(rows, message):
    rows = {tuple(ngram.split()): count for ngram, count in rows.items()}
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.warns(match=message) if message else warnings.catch_warnings():
            assert rows_of(imported(rows)) == rows


@pytest.mark.parametrize("smoothing", ["mle", "stupid-backoff"])
def test_look_ups_share_out_a_history_that_is_outweighed(smoothing):
    store = imported({("a",): 5, ("b",): 9, ("c",): 9, ("a", "b"): 4, ("a", "c"): 36})
    expected = [math.log10(5 / 23 * 0.1), math.log10(5 / 23 * 0.9)]
    for model in store.build(smoothing=smoothing), store.model(smoothing):
        assert model.score_batch(["a b", "a c"]) == pytest.approx(expected)
    store.prepare()
    assert store.model(smoothing).score_batch(["a b", "a c"]) == pytest.approx(expected)


@pytest.mark.parametrize(("marker", "other"), [(BOS, EOS), (EOS, BOS)])
def test_one_marker_is_used_without_the_other(marker, other):
    counts = reference.count([line.split() for line in TOY.splitlines()], 2)
    rows = {g: c for g, c in counts.items() if other not in g and g != (BOS,)}
    store, ways = imported(rows), []
    store.build("a.arpa")
    for smoothing in "kneser-ney", "mle":
        ways.append(store.build(smoothing=smoothing))
    ways.append(store.model("mle"))
    for model in ways:
        assert model.info()["markers"] == [marker]
        matched = [score.matched for score in model.full_scores("Let it go")]
        assert model.evaluate("Let it go").oov == 0
        assert matched == ([2, 2, 2] if marker == BOS else [1, 2, 2, 2])
    before = store.model().full_scores("Let it go")
    store.prepare()
    assert store.model().full_scores("Let it go") == before
    assert store.model().evaluate("Let it go").oov == 0


def test_a_model_with_a_start_marker_mixes_with_one_that_has_none():
    rows = {("a",): 9, ("b",): 9, ("a", "b"): 4}
    parts = imported(rows).build(), imported({**rows, (BOS, "b"): 7}).build()
    Path("tune.txt").write_text("b a b\n")
    halves = sum(10 ** part.score("b") for part in parts) / 2
    assert 10 ** tallygram.mix(parts).score("b") == pytest.approx(halves)
    assert tallygram.mix(parts, tune="tune.txt").info()["markers"] == [BOS]


@pytest.mark.parametrize(
    ("package", "files"), [("symspellpy", "frequency_*.txt"), ("wordsegment", "*grams.txt")]
)
def test_published_lists(package, files):
    store = tallygram.import_counts(Path(module(package).__path__[0], files), lowercase=True)
    model, unigrams = store.build(), store.build(order=1)
    assert perplexity(model) < 0.7 * perplexity(unigrams)
    assert model.next_words("qzqz", 1)[0][0] in ("the", "and", "of")
    assert (model.full_scores("the")[0].matched == 2) == (package == "wordsegment")
    words = shared("answer-keys/test.txt").read_text("utf-8")[:3000]
    for other in store.build(smoothing="witten-bell"), store.model(), store.model("mle"):
        assert max(other.token_scores(words)[0]) <= 0


@pytest.mark.parametrize("closed", [["Let", "it", "x", "y"], [*set(TOY.split()), "x", "y"]])
def test_words_never_seen_share_the_spare_mass_without_interpolation(toy_store, closed):
    def unigrams(words):
        model = toy_store.build(closed_vocabulary=words, interpolate_unigrams=False, order=1)
        return dict(model.next_words("", None))

    shares, without = unigrams(closed), unigrams(closed[:-2])
    assert shares["x"] == shares["y"] > 1e-3
    assert shares["it"] == pytest.approx(without["it"])
    assert shares["<unk>"] + 2 * shares["x"] == pytest.approx(without["<unk>"])
    assert (shares["<unk>"] == shares["x"]) == ("me" in closed)
