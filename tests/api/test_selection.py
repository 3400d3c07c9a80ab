"""`filter`'s ways of choosing documents, against plain Python and KenLM."""

import json
import math
import random
import re
import subprocess
import unicodedata
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tallygram
import tallygram.index
from support import as_text, module, program, run, shrunk, zipf_sentences
from tallygram import TallygramError
from tallygram.filters.ccnet import normalised
from tallygram.filters.criteria import Criteria

# Short ones repeat, so many documents tie.
TEXTS = [" ".join(sentence[:3]) for sentence in zipf_sentences(3, 300, 6)]
TEXTS[5:7] = None, ""
PARTS = {"a": range(100), "b": range(0), "c": range(100, 101), "d/e": range(101, 300)}


def write(path, rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


def read(path):
    paths = sorted(Path(path).rglob("*.jsonl")) if Path(path).is_dir() else [Path(path)]
    return [json.loads(line) for path in paths for line in path.read_bytes().splitlines()]


@pytest.fixture
def crawl():
    for name, numbers in PARTS.items():
        write(f"in/{name}.jsonl", ({"id": n, "text": TEXTS[n]} for n in numbers))


@pytest.fixture(scope="module")
def model(zipf_store, tmp_path_factory):
    return zipf_store.build(tmp_path_factory.mktemp("zipf") / "zipf.tgm")


def ranked(score):
    return sorted((n for n, text in enumerate(TEXTS) if text), key=lambda n: score(TEXTS[n]))


def best(model, count):
    return sorted(ranked(model.perplexity)[:count])


@pytest.mark.parametrize(("keep", "count"), [("33%", 98), (0.5, 149), ("100 %", 298), (1e-5, 0)])
def test_keep_takes_exactly_the_best_share_of_all_the_files(model, crawl, keep, count):
    with shrunk(passage=300):
        done = tallygram.filter(model, "in", "out", keep=keep, workers=2)
    assert [row["id"] for row in read("out")] == best(model, count)
    assert (done.documents, done.kept) == (300, count)


def test_buckets_are_equal_and_in_order(model):
    pq.write_table(pa.table({"text": TEXTS}), "a.parquet", row_group_size=70)
    tallygram.filter(model, "a.parquet", "b.parquet", buckets=3)
    buckets = pq.read_table("b.parquet")["bucket"].to_pylist()
    assert [buckets[n] for n in ranked(model.perplexity)] == [1] * 99 + [2] * 100 + [3] * 99
    assert buckets[5:7] == [None, None]


def test_a_job_array_shares_its_quantiles_and_scores_each_document_once(model, crawl, monkeypatch):
    scored, score = [], Criteria.scores
    monkeypatch.setattr(Criteria, "scores", lambda c, t: scored.append(len(t)) or score(c, t))

    def shard(number, **options):
        return tallygram.filter(model, "in", "out", shard=(number, 3), **{"keep": "33%"} | options)

    assert [shard(n).unscored_files for n in (0, 1)] == [2, 1]
    assert read("out") == []
    assert [shard(n)[:2] for n in (2, 0, 1, 2)] == [(1, 0), (2, 0), (1, 0), (0, 1)]
    assert [row["id"] for row in read("out")] == best(model, 98)
    for number in range(3):
        shard(number, keep="10%", force=True)
    assert [row["id"] for row in read("out")] == best(model, 30)
    assert sum(scored) == 300
    write("in/f.jsonl", [{"text": "w0"}])
    with pytest.raises(TallygramError, match="other inputs"):
        shard(0, keep="10%")


def test_damaged_scores_are_refused(model, crawl):
    tallygram.filter(model, "in", "out", keep=0.5, shard="0/2")
    path = Path("out/.a.jsonl.tallygram-scores")
    path.write_bytes(path.read_bytes()[:-80])
    with pytest.raises(TallygramError, match="is damaged"):
        tallygram.filter(model, "in", "out", keep=0.5, shard="1/2")


def test_against_ranks_by_the_difference_of_cross_entropies(model, crawl):
    text = as_text(zipf_sentences(9, 500, 8)).replace("w1", "w5") + "w1\n"
    general = tallygram.count_texts([text], order=2, tokenizer="whitespace").build(
        "general.tgm", smoothing="witten-bell"
    )

    def difference(text):
        pairs = zip(model.full_scores(text), general.full_scores(text), strict=True)
        gaps = [b.log10 - a.log10 for a, b in pairs if not a.oov and not b.oov]
        return pytest.approx(sum(gaps) / len(gaps) / math.log10(2), abs=1e-4) if gaps[1:] else None

    tallygram.filter(model, "in", "all", against="general.tgm")
    found = {row["text"]: row["cross_entropy_difference"] for row in read("all")}
    assert found == {t: difference(t) if t else None for t in TEXTS}
    run("filter", model.path, "in", "-o", "out", "--against", "general.tgm", "--keep", "25%")
    assert [row["id"] for row in read("out")] == sorted(ranked(found.get)[:74])
    tallygram.filter(model, "in", "near", against=general, max_difference=0)
    assert read("near") == [r for r in read("all") if r["text"] and found[r["text"]] <= 0] != []


def plain_normal_form(text):
    text = re.sub(r"\d+([.,\u060c\u066b\u2396-\u2398]\d+)?", "0", text.lower())
    text = "".join(c for c in unicodedata.normalize("NFD", text) if unicodedata.category(c) != "Mn")
    folds = {"\u2014": " - ", "\u2026": "...", "\u201c": '"', "\uff0e": ". ", "\uff1f": "?"}
    return "".join(folds.get(c, c) for c in text.strip() if unicodedata.category(c) != "Cc")


ALPHABET = "aB 12.,\n\t\0\x85\xa0É\u0301Σİ한😀\u0663\u066b\uff11\u2014\u2026\u201c\uff0e\uff1f"


@given(st.lists(st.text(ALPHABET, max_size=30) | st.text("12., ", max_size=9), max_size=30))
def test_ccnet_normalises_as_the_recipe_says(texts):
    assert normalised(texts).tolist() == list(map(plain_normal_form, texts))


def test_ccnet_gives_kenlms_perplexities_of_sentencepieces_pieces():
    library, kenlm, generator = module("sentencepiece"), module("kenlm"), random.Random(0)
    words = ["The", "café", "3.14", "sat,", "on\n", "1999", "\u2014", "mats", "“so", "rain…"]
    texts = [" ".join(generator.choices(words, k=generator.randrange(400))) for _ in range(40)]
    with open("sp.model", "wb") as file:
        library.SentencePieceTrainer.train(
            sentence_iterator=map(plain_normal_form, texts),
            model_writer=file,
            vocab_size=28,
            minloglevel=2,
        )
    processor = library.SentencePieceProcessor("sp.model")
    # The model knows the first of these unknown pieces by its text.
    texts += ["the 猫 sat on 猫", "", " \n"]
    texts, unseen = [*texts, "the 犬犬 sat 猫"], 1
    lines = [" ".join(processor.encode(plain_normal_form(t), out_type=str)) for t in texts]
    store = tallygram.count_texts(lines[:-unseen], order=3, tokenizer="whitespace")
    store.build("lm.arpa", smoothing="witten-bell")
    write("a.jsonl", ({"text": text} for text in [*texts, None]))
    subprocess.run([program("build_binary"), "lm.arpa", "lm.bin"], check=True, capture_output=True)
    run("filter", "lm.bin", "a.jsonl", "-o", "b.jsonl", "--ccnet", "--tokenizer", "spm:sp.model")
    peer = kenlm.Model("lm.bin")
    expected = [round(10 ** (-peer.score(line) / (len(line.split()) + 1)), 1) for line in lines]
    assert [row["perplexity"] for row in read("b.jsonl")] == [*expected, None]


@pytest.fixture
def benchmark():
    questions = [" ".join(f"q{n}x{k}" for k in range(20)) for n in range(1, 61)]
    write("bench.jsonl", ({"text": f"Question {n}.\n{q}"} for n, q in enumerate(questions)))
    tallygram.index.build("bench.jsonl", "bench", split="lines")
    first, second = questions[50].split(), questions[2].split()
    texts = ["clean", None, " ".join(first[:12]), " ".join([*second[:13], "and", *first[2:17]])]
    write("a.jsonl", ({"text": text} for text in texts * 30))
    return " ".join(first[2:17])


def test_overlap_marks_documents_with_the_benchmarks_record(benchmark, toy_model):
    with shrunk(passage=300):
        done = tallygram.filter(toy_model, "a.jsonl", "b.jsonl", overlap="bench")
    marks = [list(row.values())[2:] for row in read("b.jsonl")]
    assert marks == [*[[None] * 5] * 3, [15, "bench.jsonl", 51, 2, benchmark]] * 30
    assert (done.kept, done.overlapping) == (120, 30)


def test_dropped_overlap_names_both_records(benchmark):
    command = "filter", "a.jsonl", "-o", "b.jsonl", "--overlap", "bench", "--drop-overlap"
    assert "kept 60 of 120" in run(*command, "--min-tokens", 12).stderr
    assert read("b.jsonl") == [{"text": "clean"}, {"text": None}] * 30
    pairs = read(".b.jsonl.tallygram-overlaps")
    assert [(p["file"], p["record"], p["source"], p["source_record"]) for p in pairs] == [
        ("a.jsonl", n, "bench.jsonl", 51) for n in range(1, 121) if n % 4 in (3, 0)
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": "33"}, "such as 33%"),
        ({"keep": "0%"}, "such as 33%"),
        ({"buckets": 1}, "buckets must"),
        ({"max_difference": 0}, "--against"),
        ({"drop_overlap": True}, "go with --overlap"),
        ({"overlap": "in"}, "not an index"),
        ({"ccnet": True}, "spm:FILE"),
        ({"buckets": 2, "text_column": "bucket"}, "replace the text"),
    ],
)
def test_mistakes(model, crawl, options, message):
    with pytest.raises(TallygramError, match=message):
        tallygram.filter(model, "in", "out", **options)


def test_a_pipe_and_unlike_models_cannot_be_ranked(model, toy_model, crawl):
    with pytest.raises(TallygramError, match="cannot be a pipe"):
        tallygram.filter(model, "-", "out", keep=0.5)
    with pytest.raises(TallygramError, match="different tokenizers"):
        tallygram.filter(model, "in", "out", against=toy_model)


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_becomes_json_lines(model, indent):
    rows = [{"id": [n], "text": text} for n, text in enumerate([*TEXTS, "w1\nw2"])]
    Path("a.json").write_text(json.dumps([*rows, "w3"], indent=indent))
    Path("b.jsonl").write_text("\n".join(map(json.dumps, [*rows, {"text": "w3"}])))
    with shrunk(passage=300):
        for name in "a.json", "b.jsonl":
            tallygram.filter(model, name, f"{name[0]}.out.jsonl")
    a, b = (list(map(json.loads, Path(f"{n}.out.jsonl").read_text().splitlines())) for n in "ab")
    assert a == b and len(a) == len(rows) + 1


def test_on_a_cluster(model, crawl, client):
    tallygram.filter(model, "in", "out", keep="33%", scheduler=client.scheduler.address)
    assert [row["id"] for row in read("out")] == best(model, 98)
    assert any(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    Path("in/c.jsonl").write_text("{")
    with pytest.raises(TallygramError, match=r"c\.jsonl, line 1"):
        tallygram.filter(model, "in", "other", executor=client.get_executor(pure=False))


@pytest.mark.parametrize("small", [0, 1 << 20])
def test_from_and_to_an_object_store(model, crawl, bucket, monkeypatch, small):
    def rows(prefix):
        found = (o for o in bucket.objects.filter(Prefix=prefix) if o.key.endswith(".jsonl"))
        return [json.loads(line) for o in found for line in o.get()["Body"].read().splitlines()]

    monkeypatch.setattr("tallygram.filters.outputs.SMALL_BYTES", small)
    bucket.objects.delete()
    for name in PARTS:
        bucket.upload_file(f"in/{name}.jsonl", f"in/{name}.jsonl")
    paths = "s3://corpus/in", "s3://corpus/in/kept"
    done = [tallygram.filter(model, *paths, keep="33%", shard=(n, 2))[:2] for n in (0, 1, 0, 1)]
    assert done == [(0, 0), (2, 0), (2, 0), (0, 2)]
    assert [row["id"] for row in rows("in/kept")] == best(model, 98)
    assert tallygram.count(paths[0], order=1).totals == tallygram.count("in", order=1).totals
    assert tallygram.count(paths[1], order=1).totals.documents == 98
    with pytest.raises(TallygramError, match="will not be replaced"):
        tallygram.filter(model, "in/c.jsonl", "s3://corpus/in/a.jsonl", force=True)
    Path("cut.jsonl").write_text(Path("in/a.jsonl").read_text() + "{")
    with shrunk(passage=300), pytest.raises(TallygramError, match="line 101"):
        tallygram.filter(model, "cut.jsonl", "s3://corpus/cut.jsonl")
    assert rows("cut") == []
