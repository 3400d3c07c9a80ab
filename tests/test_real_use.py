"""Right answers for jobs as users bring them, where a plausible wrong one is easy to give."""

import json
import math
import os
import pickle
from pathlib import Path

import pytest

import tallygram
import tallygram.index
import tallygram.kenlm
from support import TOY, run
from tallygram import TallygramError, TallygramWarning
from tallygram.filters.claims import claiming


def test_collocations_leave_the_markers_out_of_the_size(toy_store):
    rows = toy_store.query("collocations", word="things", min_count=3).fetchall()
    assert [row[0] for row in rows] == ["Make things"]
    assert rows[0][3] == pytest.approx(math.log2(3 * len(TOY.split()) / (5 * 3)))


def test_rows_are_joined_by_a_column_and_keep_their_order(toy_model):
    cells = [
        (1, "Let"),
        (2, "Make things"),
        (1, ""),
        (1, "it"),
        (2, "work."),
        (1, "go"),
        (2, "Let"),
    ]
    Path("a.csv").write_text("item,text\n" + "".join(f"{n},{text}\n" for n, text in cells))
    table = toy_model.surprisal_file("a.csv", join_rows="Item").read_all()
    whole = toy_model.surprisal(["Let it go", "Make things work. Let"])
    expected = [(str(whole[n].line), *whole[n]) for n in (0, 3, 4, 1, 5, 2, 6)]
    assert [tuple(row.values()) for row in table.to_pylist()] == expected
    Path("a.csv").write_text("item,text\n1,Let\n1,it\n1,go\n")
    with pytest.warns(TallygramWarning, match="--join-rows"):
        toy_model.surprisal_file("a.csv").read_all()
    assert (
        "no column 'x'"
        in run("surprisal", toy_model.path, "a.csv", "--join-rows=x", ok=False).stderr
    )


def test_smoothing_is_in_years_whatever_the_bins():
    Path("a.csv").write_text("text,year\nletter,1845\ntelegram,1855\ntelegram,1865\n")
    store = tallygram.count("a.csv", year_column="year")
    values = [store.trend("telegram", bin=10, smoothing=n).series[0].timeseries for n in (3, 10)]
    assert values == [[0, 1, 1], [0.5, 2 / 3, 1]]


def test_lmplz_takes_any_bytes_a_list_of_ids_and_no_output():
    text = TOY.replace("things", "\xe9t\xe9").encode("latin-1")
    plain = run("lmplz", "-o", 2, stdin=TOY).stdout.replace("things", "\xe9t\xe9").encode("latin-1")
    for flags in [], ["--skip_symbols"]:
        run("lmplz", "-o", 2, "--arpa", "a.arpa", *flags, stdin=text)
        assert sorted(Path("a.arpa").read_bytes().splitlines()) == sorted(plain.splitlines())
    Path("ids").write_text("1 2 3\n4 5 6\n")
    arpa = run("lmplz", "-o", 2, "--limit_vocab_file", "ids", stdin="1 2 3 4 5 6 7\n").stdout
    assert ["\t6\t" in arpa, "\t7\t" in arpa] == [True, False]
    assert run("lmplz", "-o", 2, "--arpa", os.devnull, stdin=TOY).stdout == ""


def filtered(model, texts, **options):
    Path("in.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    tallygram.filter(model, "in.jsonl", "out.jsonl", force=True, **options)
    return list(map(json.loads, Path("out.jsonl").read_text().splitlines()))


def test_buckets_are_cut_at_the_shares_given(toy_model):
    rows = filtered(toy_model, ["Let it go" + " me" * n for n in range(10)], buckets="30%,60%")
    rows.sort(key=lambda row: row["perplexity"])
    assert [row["bucket"] for row in rows] == [1, 1, 1, 2, 2, 2, 3, 3, 3, 3]
    with pytest.raises(TallygramError, match="rising"):
        filtered(toy_model, ["a"], buckets="60%,30%")


@pytest.mark.parametrize("eos", [True, False])
def test_a_word_that_a_model_lacks_counts_for_neither(toy_model, eos):
    general = tallygram.count_texts(["Let it be\nso be it\nLet go"], order=2).build(eos=eos)
    texts = ["Let it be", "Make it go zebra"]
    for one, other in (toy_model, general), (general, toy_model):
        for text, row in zip(texts, filtered(one, texts, against=other), strict=True):
            pairs = zip(one.full_scores(text), other.full_scores(text), strict=False)
            gaps = [b.log10 - a.log10 for a, b in pairs if not a.oov and not b.oov]
            bits = sum(gaps) / len(gaps) / math.log10(2)
            assert row["cross_entropy_difference"] == pytest.approx(bits, abs=1e-5)
    assert filtered(toy_model, ["Make so"], against=general)[0]["cross_entropy_difference"] is None


def test_a_pickle_changes_with_what_it_stands_for():
    def pickles(text):
        Path("a.txt").write_text(text)
        store = tallygram.count("a.txt", "s", tokenizer="whitespace", order=2, force=True)
        index = tallygram.index.build("a.txt", "i", force=True)
        built = [store.build(name, force=True) for name in ("m.tgm", "m.binary")]
        held = *built, tallygram.kenlm.Model("m.tgm"), store, store.model(), index, index.model()
        return list(map(pickle.dumps, held))

    first, second = pickles(TOY), pickles(TOY + "Let it go\n")
    assert not {*first} & {*second}
    assert pickle.loads(first[0]).score("Let") == tallygram.load("m.tgm").score("Let")
    assert pickle.dumps(tallygram.load("m.tgm")) == second[0]


def test_a_binary_that_is_cut_off_within_its_words_is_refused(toy_store):
    toy_store.build("a.binary", drop_tokenizer=True)
    Path("b.binary").write_bytes(Path("a.binary").read_bytes()[:-3])
    with pytest.raises(TallygramError, match="words are missing"):
        tallygram.load("b.binary")


def test_jobs_that_filter_into_one_folder_keep_out_of_each_others_way(toy_model):
    for folder, text in ("a", "Let it go"), ("b", "Make it go"):
        Path(folder).mkdir()
        Path(folder, "x.txt").write_text(text)
    out = os.path.abspath("out")
    for outputs, settings in ([f"{out}/x.txt"], None), ([f"{out}/y.txt"], "other"):
        with claiming(out, outputs, settings), pytest.raises(TallygramError, match="another job"):
            tallygram.filter(toy_model, "a", out)
    with claiming(out, [f"{out}/y.txt"], None):
        remains = ".x.txt.tallygram-0123abcd", ".tallygram-job-1.json", ".y.txt.tallygram-0123abcd"
        for name in remains:
            Path(out, name).touch()
        tallygram.filter(toy_model, "a", out)
    assert sorted(os.listdir(out)) == [".x.txt.tallygram-filtered", remains[2], "x.txt"]
    with pytest.raises(TallygramError, match="another input"):
        tallygram.filter(toy_model, "b", out)
    os.rename("b/x.txt", "b/z.txt")
    with pytest.raises(TallygramError, match="other options"):
        tallygram.filter(toy_model, "b", out, max_perplexity=5)
    os.rename("a", "moved")
    assert tallygram.filter(toy_model, "moved", out).skipped_files == 1


def test_a_full_disk_advises_only_an_option_that_the_command_has(monkeypatch, toy_model):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    for name in "filter", "count":
        monkeypatch.setattr(tallygram, name, full)
    assert "space or use --temp" in run("count", "a", "-o", "b", ok=False).stderr
    assert "space, then" in run("filter", toy_model.path, "a", "-o", "b", ok=False).stderr


def test_train_keeps_its_counts_when_the_build_is_refused(monkeypatch):
    Path("a.txt").write_text(TOY)
    with pytest.raises(TallygramError, match=r"kept in \.m\.tgm"):
        tallygram.train("a.txt", "m.tgm", max_size=100)
    monkeypatch.setattr("tallygram.counting.pipeline.tokenise_chunk", lambda *_: 1 / 0)
    monkeypatch.setattr("tallygram.counting.text_runs.SortedText", None)
    assert "Let" in tallygram.train("a.txt", "m.tgm")
    assert sorted(os.listdir()) == ["a.txt", "m.tgm"]
