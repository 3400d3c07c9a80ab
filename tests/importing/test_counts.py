import gzip
import json
import math
import os
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import tallygram
from support import CASES, TOY, as_text, corpora, rows_of, run, shrunk

COUNT_CASES = [c for c in json.loads((CASES / "cases.json").read_bytes()) if c["kind"] == "counts"]


@pytest.mark.parametrize("case", COUNT_CASES, ids=lambda case: case["name"])
def test_case(case):
    store = tallygram.import_counts(CASES / case["file"])
    if "expect_refusal" in case:
        with pytest.raises(tallygram.TallygramError, match="lacks the 1-grams and 2-grams"):
            store.build()
        return
    model = store.build(prune=case.get("prune", ()))
    assert model.score(case["sentence"]) == pytest.approx(case["expect_log10"], abs=1e-4)
    assert model.info()["ngrams"] == case.get("rows", [13, 22, 24])


@given(corpora, st.integers(1, 4), st.sampled_from(["a.tsv", "a.tsv.gz", "a.txt.zst"]))
def test_export_and_import_lose_nothing(sentences, order, name):
    store = tallygram.count_texts([TOY, as_text(sentences)], order=order, tokenizer="whitespace")
    store.export(name, force=True)
    with shrunk(chunk=1, file_bytes=1, run=100, partition=20_000):
        back = tallygram.import_counts(name)
    assert rows_of(back) == rows_of(store)
    assert back.manifest.whole
    assert back.totals.words == store.totals.words


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.parquet"])
def test_a_sql_result_becomes_a_store(name):
    store = tallygram.count_texts(
        ['say "hi" , ; None NULL 12 \\ " =1+1 \'=1 -- - @a'],
        "counts",
        order=3,
        tokenizer="whitespace",
    )
    run("sql", "counts", "SELECT ngram, sum(count) AS count FROM ngrams GROUP BY ALL", "-o", name)
    assert rows_of(tallygram.import_counts(name)) == rows_of(store)


@pytest.mark.parametrize(
    "text",
    [
        "a b\t3\nb\t5000000000\n",
        "a b 1\na b 2\n\nb 5000000000",
        "\ufeffa b\t3\r\nb\t5000000000\r\n",
        "Frequency list\n\nN-gram;Freq\na b;3.0\nb;5000000000\n;\n",
        "5000000000 b\n      3 a b\n      7 \n",
        "\ufeff      3 a\tb\r\n5000000000 b",
        "      3 a b\r5000000000 b\r",
        "3\ta b\n5000000000\tb\n",
        '"","ngram","count"\n"1","a b",3\n"2","b",5e+09\n',
        "b\t5e+09\na b\t3.000000000000000000e+00\n",
        "a b 3\nb 4.5e+09\nb 5.0E8\n",
        "w1,w2,count\na,b,3\n  \nb,,5000000000\n",
    ],
)
def test_ways_to_save_counts(text):
    Path("a.txt").write_bytes(text.encode())
    assert rows_of(tallygram.import_counts("a.txt")) == {("a", "b"): 3, ("b",): 5_000_000_000}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\t1\nb\t1.5\n", "line 2"),
        ("a\t1\nb\t1.25e+01\n", "line 2"),
        ("a\t1\nb\t9.9e+18\n", "line 2"),
        ("a\t1\nb\t1.2E+11\n", "line 2.*rounded"),
        ("a\t1\nb\t1.23457e+06\n", "line 2.*rounded"),
        ("      1 a\n" * 500 + "b\n", "line 501: expected a count"),
        ("a\t1\nb\t-1\n", "line 2"),
        ("a\t1\nb\t12.000\n", "line 2"),
        ("word,count\na,1\nb,2\nTotal,3\n", "spreadsheet's total"),
        ("a\t1\nb\t1,000\n", "line 2"),
        (f"a\t1\nb\t{2**63}\n", "line 2"),
        (f"a\t{2**62}\nb\t1\na\t{2**62}\n", r"2\*\*63"),
        ("a\t1\n" + "a " * 17 + "\t1\n", "line 2.*16 words"),
        ("x,y\na,b\n", "count column"),
        ("", "nothing to import"),
    ],
)
def test_bad_counts(text, message):
    Path("a.txt").write_text(text)
    with pytest.raises(tallygram.TallygramError, match=message):
        tallygram.import_counts("a.txt")


@pytest.mark.parametrize("text", ["1815 17\n7 41\n", "     17 1815\n     41 7\n"])
def test_counts_of_numbers(text):
    Path("a.txt").write_text(text)
    assert rows_of(tallygram.import_counts("a.txt")) == {("1815",): 17, ("7",): 41}


@pytest.mark.parametrize(
    "unigrams", [["vocab.gz", "vocab_cs.gz"], ["vocab_cs.gz"], ["vocab", "vocab_cs.gz"], ["vocab"]]
)
def test_web_1t_layout(unigrams):
    files = {f"1gms/{name}": "<S>\t4\n<UNK>\t1\na\t3\n" for name in unigrams} | {
        "1gms/total": "8\n",
        "2gms/2gm-0000.gz": "<S> a\t3\na </S>\t2\n",
        "2gms/2gm.idx": "2gm-0000.gz\t<S> a\n",
    }
    for name, text in files.items():
        os.makedirs(f"web/{name[:4]}", exist_ok=True)
        Path("web", name).write_bytes(gzip.compress(text.encode()))
    rows = {("<s>",): 4, ("<unk>",): 1, ("a",): 3, ("<s>", "a"): 3, ("a", "</s>"): 2}
    for inputs in "web", [f"web/1gms/{unigrams[-1]}", "web/2gms"]:
        assert rows_of(tallygram.import_counts(inputs)) == rows


def test_the_summary_says_what_was_left_out():
    rows = "a\t9\nb\t1\nc\t5\na_NOUN\t7\na _VERB_\t3\na=>b\t2\na ,\t4\n"
    Path("a.tsv").write_text(rows)
    Path("words").write_text("a b")
    options = "--tokenizer=google", "--words-only", "--vocabulary=words", "--min-count=2"
    assert run("import", "counts", "a.tsv", "-o", "counts", *options).stderr.endswith(
        "Left out 1 row of Google's dependencies, 2 rows with Google's tags, 1 row with counts "
        "below 2, 1 row with punctuation, 1 row with words outside the vocabulary.\n"
    )
    assert "left_out" not in tallygram.import_counts("a.tsv").info()


def test_one_changed_count_makes_the_store_cut():
    tallygram.count_texts([TOY], order=3).export("a.tsv")
    text = Path("a.tsv").read_text()
    moved = text.replace("Make it go\t1", "Make it go\t2").replace("Let it go\t2", "Let it go\t1")
    assert moved != text
    Path("a.tsv").write_text(moved)
    assert tallygram.import_counts("a.tsv").info()["counts"] == "cut"


holey_tables = st.dictionaries(
    st.lists(st.sampled_from("abcd"), min_size=1, max_size=3).flatmap(
        lambda words: st.sampled_from([words, ["<s>", *words[1:]], [*words[:-1], "</s>"]]).map(
            tuple
        )
    ),
    st.integers(1, 50),
    max_size=25,
).map(lambda rows: {("a",): 2, ("a", "b"): 9, ("c", "d", "a"): 4, **rows})


@given(holey_tables, st.lists(st.sampled_from("abcdz"), max_size=4))
@example({("a",): 2, ("a", "b"): 9, ("<s>",): 8, ("</s>",): 1}, [])
def test_tables_with_holes_still_give_sound_models(rows, words):
    Path("a.tsv").write_text("".join(f"{' '.join(g)}\t{count}\n" for g, count in rows.items()))
    store, text = tallygram.import_counts("a.tsv"), " ".join(words)
    model = store.build()
    assert sum(p for _, p in model.next_words(text, None)) == pytest.approx(1, abs=1e-5)
    for other in model, store.build(smoothing="stupid-backoff"), store.model():
        assert all(-math.inf < score.log10 <= 0 for score in other.full_scores(text))
    model.export("a.arpa", force=True)
    assert tallygram.load("a.arpa").score(text, False, False) == pytest.approx(
        model.score(text, False, False), abs=1e-4
    )


@given(st.dictionaries(st.text("abc", min_size=2, max_size=4).map(tuple), st.integers(1, 50)))
def test_a_filler_has_the_least_count_that_its_extensions_imply(longer):
    def scores(rows):
        Path("a.tsv").write_text("".join(f"{' '.join(g)}\t{count}\n" for g, count in rows.items()))
        model = tallygram.import_counts("a.tsv").build(smoothing="mle")
        return model.score_batch([" ".join(ngram) for ngram in filled], bos=False).tolist()

    holey = {tuple(ngram): 999 for ngram in ("a", "b", "c", "ab", "abc", "cbac")} | longer
    filled = dict(holey)
    for order in 4, 3:
        before, after = Counter(), Counter()
        for ngram, count in filled.items():
            if len(ngram) == order:
                before[ngram[:-1]] += count
                after[ngram[1:]] += count
        filled = dict(before | after) | filled
    assert scores(holey) == scores(filled)


def test_words_without_unigrams_are_refused_beyond_their_share_of_memory(monkeypatch):
    Path("a.tsv").write_text("a\t9999\n" + "".join(f"a w{n}\t1\n" for n in range(5000)))
    store = tallygram.import_counts("a.tsv")
    assert "w4999" in store.build()
    monkeypatch.setattr("tallygram.execution.budget.Budget.usable", 200_000)
    with pytest.raises(tallygram.TallygramError, match="not in the unigrams"):
        store.build()


def test_holes_are_filled_alike_in_little_memory(zipf_store):
    rows = sorted(rows_of(zipf_store).items())
    lines = [f"{' '.join(g)}\t{count}\n" for n, (g, count) in enumerate(rows) if n % 7]
    Path("a.tsv").write_text("".join(lines))
    with shrunk(group=500):
        store = tallygram.import_counts("a.tsv")
    store.build("whole.arpa")
    with shrunk(block=1024, window_share=2e-5, pool_share=1e-5):
        store.build("ranges.arpa", memory="512M")
    assert Path("ranges.arpa").read_bytes() == Path("whole.arpa").read_bytes()
