"""KenLM's binary files, in both directions, against KenLM's own programs and module."""

import json
import os
import pickle
import random
import re
import subprocess
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tallygram
import tallygram.kenlm
from support import (
    CASES,
    TOY,
    arpa_tables,
    as_arpa,
    as_text,
    module,
    program,
    run,
    shrunk,
    zipf_sentences,
)
from tallygram import TallygramError
from tallygram.cli import tallygram as command_line
from tallygram.columns.blocks import Workspace
from tallygram.execution.budget import Budget
from tallygram.formats.kenlm.layout import BinaryKind
from tallygram.formats.kenlm.writer import binary_size
from tallygram.model.query.levels import draft_of

ORDERS = range(2, 7)
KINDS = {
    "probing": "probing",
    "crowded": "-p 1.05 probing",
    "trie": "trie",
    "quantised": "-q 9 -b 7 trie",
    "compressed": "-a 3 trie",
    "both": "-q 8 -a 255 trie",
}
TRIES = [kind for kind, flags in KINDS.items() if "trie" in flags]
# Words of every length up to 20, which the hash takes 8 bytes at a time.
TRAINING, HELD_OUT = (
    [[word + "é" * (int(word[1:]) % 10) for word in words] for words in sentences]
    for sentences in (zipf_sentences(1, 1500), zipf_sentences(2, 60, 400))
)
LINES = [" ".join(words) for words in [*HELD_OUT, *TRAINING[:40], [], ["<unk>", "w0", "</s>"]]]
LINES.append(" ".join(LINES))  # longer than the scorer's block


def theirs(name, *arguments, **options):
    command = [program(name), *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, **options).stdout


def their_binary(arpa, flags, name="theirs.bin"):
    theirs("build_binary", "-S", "10M", "-w", "after", *flags.split(), arpa, name)
    return name


def ours(*arguments):
    command_line.main(list(map(str, arguments)), standalone_mode=False)


@pytest.fixture(scope="module")
def arpas(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arpas")
    (folder / "text").write_text(as_text(TRAINING), "utf-8")
    paths = {order: folder / f"{order}.arpa" for order in range(1, 7)}
    for order, path in paths.items():
        files = "--text", folder / "text", "--arpa", path, "-T", folder
        theirs(
            "lmplz",
            "-o",
            order,
            "-S",
            "20M",
            "--vocab_estimate",
            1000,
            "--discount_fallback",
            *files,
        )
    return paths


def scores(model, lines=LINES):
    ends = [(True, True), (False, False)]
    return [tuple(row) for line in lines for end in ends for row in model.full_scores(line, *end)]


def their_scores(path, lines=LINES):
    library = module("kenlm")
    quiet = library.Config()
    quiet.show_progress, quiet.arpa_complain = False, library.ARPALoadComplain.NONE
    return scores(library.Model(str(path), quiet), lines)


def assert_close(found, expected, tolerance=1e-5):
    np.testing.assert_allclose([r[0] for r in found], [r[0] for r in expected], atol=tolerance)
    assert [row[1:] for row in found] == [row[1:] for row in expected]


def walk(library, model, words):
    state, steps, states = library.State(), [], []
    model.BeginSentenceWrite(state)
    for word in words:
        after = library.State()
        full = model.BaseFullScore(state, word, library.State())
        steps.append(
            (model.BaseScore(state, word, after), full.log_prob, full.ngram_length, full.oov)
        )
        states.append(state := after)
    return steps, [states.index(state) for state in states]


def assert_reads_as_kenlm(path, lines=LINES):
    library, model = module("kenlm"), tallygram.load(path)
    real, mine = library.Model(path), tallygram.kenlm.Model(path)
    assert scores(model, lines) == their_scores(path, lines)
    totals = [sum(row[0] for row in real.full_scores(line)) for line in lines]
    np.testing.assert_allclose(model.score_batch(lines), totals, 1e-9)
    np.testing.assert_allclose(list(map(mine.score, lines)), totals, 1e-9)
    words = " ".join(lines).split()[:400]
    assert walk(tallygram.kenlm, mine, words) == walk(library, real, words)
    assert [word in mine for word in words] == [word in real for word in words]


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("kind", [*KINDS, "rest"])
def test_every_kind_is_scored_as_kenlm_scores_it(arpas, kind, order):
    if kind == "rest":
        lower = " ".join(str(arpas[n]) for n in range(1, order))
        theirs("build_binary", "-r", lower, arpas[order], "theirs.bin")
    else:
        their_binary(arpas[order], "-v " * (order == 4) + KINDS[kind])
    if order % 2:
        with open("theirs.bin", "ab") as file:  # as DeepSpeech's scorers have
            file.write(b"EIRT\0\0" + random.Random(0).randbytes(999))
    assert_reads_as_kenlm("theirs.bin")
    tallygram.verify("theirs.bin")


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("kind", TRIES)
def test_a_trie_converts_to_our_model_and_to_arpa(arpas, kind, order):
    binary = their_binary(arpas[order], KINDS[kind])
    with shrunk(block=512, window_share=2e-5) if order == 4 else nullcontext():
        assert_close(scores(tallygram.build(binary, "a.tgm")), their_scores(binary))
        tallygram.export(binary, "a.arpa")
    assert_close(their_scores("a.arpa"), their_scores(binary))


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("kind", KINDS)
def test_kenlm_loads_every_kind_that_we_write(arpas, kind, order):
    flags = "-v " * (order == 5) + KINDS[kind]
    with shrunk(block=512, window_share=2e-5, pool_share=1e-5) if order == 4 else nullcontext():
        ours("build_binary", *flags.split(), arpas[order], "ours")
    assert os.path.getsize("ours") == os.path.getsize(their_binary(arpas[order], flags))
    assert_reads_as_kenlm("ours")
    found, exact = their_scores("ours"), their_scores(arpas[order])
    assert_close(found, exact, 0.1 if "-q" in flags else 0)
    if "-q" in flags:
        assert np.std(np.subtract(found, exact)) <= np.std(
            np.subtract(their_scores("theirs.bin"), exact)
        )
    elif kind in TRIES:
        assert Path("ours").read_bytes() == Path("theirs.bin").read_bytes()
    else:
        words, library = LINES[-1].split(), module("kenlm")
        walks = [walk(library, library.Model(name), words) for name in ("ours", "theirs.bin")]
        assert walks[0] == walks[1]
        # Every row is looked up, so also the few that went round a table's end.
        text = as_text(TRAINING).splitlines()
        mine, real = (list(map(library.Model(name).score, text)) for name in ("ours", "theirs.bin"))
        assert mine == real
    report = theirs("query", "-v", "sentence", "ours", input="\n".join([*LINES, ""]).encode())
    totals = list(map(float, re.findall(rb"Total: (\S+)", report)))
    np.testing.assert_allclose(tallygram.load("ours").score_batch(LINES), totals, 1e-5)


sentences = st.lists(st.sampled_from(["a", "b", "c", "z", "</s>"]), max_size=9).map(" ".join)


@given(arpa_tables(closed=False), st.lists(sentences, min_size=1, max_size=9), st.randoms())
def test_pruned_models_that_lack_suffixes_or_histories(rows, lines, generator):
    # With back-offs above 0, an added suffix could have a probability above 1.
    rows = {ngram: (log10, min(backoff, 0)) for ngram, (log10, backoff) in rows.items()}
    lines += [" ".join(ngram) for ngram in rows]
    Path("a.arpa").write_text(as_arpa(rows, generator))
    model = tallygram.load("a.arpa")
    for trie in False, True:
        model.export("ours.bin", trie=trie, force=True)
        assert [row[0] for row in their_scores("ours.bin", lines)] == [
            row[0] for row in scores(model, lines)
        ]
        draft = draft_of(model.predictor.file, model.order)
        size = binary_size(Workspace(Budget.of(), None), draft, BinaryKind(is_trie=trie))
        assert size == os.path.getsize("ours.bin")
    # KenLM itself takes a model without suffixes, but not one without histories.
    histories = {ngram[:n]: (-1, 0) for ngram in rows for n in range(1, len(ngram))}
    Path("a.arpa").write_text(as_arpa(histories | rows, generator))
    for flags in "-p 20 probing", "trie":
        assert_reads_as_kenlm(their_binary("a.arpa", flags), lines)
    assert tallygram.build("theirs.bin").score_batch(lines) == pytest.approx(
        tallygram.load("a.arpa").score_batch(lines)
    )


@pytest.mark.parametrize("kind", ["probing", "trie"])
def test_a_model_without_unk(kind):
    lines = ["the tea is zzz hot", "zzz the"]
    assert_reads_as_kenlm(their_binary(CASES / "no-unk.arpa", kind), lines)
    assert tallygram.load("theirs.bin").score("zzz") < -100
    tallygram.verify("theirs.bin")


@pytest.mark.filterwarnings("ignore:this is the model of order")
@pytest.mark.parametrize("kind", ["probing", "trie"])
def test_a_binary_predicts_explains_and_steps_as_its_arpa_file_does(arpas, kind):
    binary, arpa = tallygram.load(their_binary(arpas[4], kind)), tallygram.load(arpas[4])
    binary = pickle.loads(pickle.dumps(binary))
    for line in LINES[58:63]:
        assert dict(binary.next_words(line, None)) == pytest.approx(
            dict(arpa.next_words(line, None)), 1e-5
        )
        assert binary.explain(line) == arpa.explain(line)
    assert binary.generate(temperature=0, max_tokens=5) == arpa.generate(
        temperature=0, max_tokens=5
    )
    for order in 1, 2:
        assert scores(binary.at_order(order)) == scores(arpa.at_order(order))
    model, beams = tallygram.kenlm.Model("theirs.bin"), [w[:5] for w in TRAINING if len(w) > 4]
    model.BeginSentenceWrite(start := tallygram.kenlm.State())
    states, totals = [start] * len(beams), 0
    for words in zip(*beams, strict=True):
        likelihoods = model.distribution(states[0])
        log10, states = model.step(states, words)
        assert likelihoods[model.words.index(words[0])] == log10[0]
        totals += log10
    np.testing.assert_allclose(totals, arpa.score_batch(map(" ".join, beams), eos=False), 1e-5)


def test_every_command_that_makes_a_model_writes_a_binary(arpas):
    text, expected = arpas[3].with_name("text"), their_scores(arpas[3])
    ours(
        "train", text, "-o", "a.binary", "--order", 3, "--tokenizer", "whitespace", "--counts", "c"
    )
    ours("build", "c", "-o", "b.klm", "--trie")
    ours("export", "c", "-o", "c.bin", "--quantize", 12)
    ours("export", "b.klm", "-o", "d.bin")
    ours("mix", "b.klm", arpas[3], "-o", "e.bin", "--trie")
    quantised = "trie, quantised, compressed pointers"
    kinds = {
        "a.binary": "probing",
        "b.klm": "trie",
        "c.bin": quantised,
        "d.bin": "probing",
        "e.bin": "trie",
    }
    for name, kind in kinds.items():
        assert tallygram.info(name)["format"] == f"KenLM {kind}"
        assert_close(their_scores(name), expected, 1e-2 if name == "c.bin" else 1e-5)
    with pytest.raises(TallygramError, match="already exists"):
        tallygram.export("b.klm", "d.bin")


def test_a_tokenizer_is_dropped_only_when_confirmed_and_can_be_attached(toy_store, toy_model):
    for write in (
        lambda **options: toy_store.build("a.bin", **options),
        lambda **options: toy_model.export("a.bin", **options),
        lambda **options: tallygram.mix([toy_model, toy_model], "a.bin", **options),
    ):
        with pytest.raises(TallygramError, match="--drop-tokenizer"):
            write()
        assert os.listdir() == []
        write(drop_tokenizer=True)
        attached = tallygram.load("a.bin", tokenizer="words")
        assert attached.score("Make it,go!") == pytest.approx(toy_model.score("Make it,go!"))
        assert tallygram.load("a.bin").tokenize("it,go!") == ["it,go!"]
        os.unlink("a.bin")
    assert tallygram.load(toy_model.path, tokenizer="whitespace").tokenize("a,b") == ["a,b"]


def test_a_sentencepiece_model_is_attached():
    library = module("sentencepiece")
    Path("toy.txt").write_text(TOY)
    library.SentencePieceTrainer.train(
        input="toy.txt", model_prefix="sp", vocab_size=20, minloglevel=2
    )
    pieces = library.SentencePieceProcessor("sp.model")
    lines = [" ".join(pieces.encode(line, out_type=str)) for line in TOY.splitlines()]
    tallygram.count_texts(lines, order=3, tokenizer="whitespace").build("a.bin")
    expected = list(map(module("kenlm").Model("a.bin").score, lines))
    model = tallygram.load("a.bin", tokenizer="spm:sp.model")
    assert model.score_batch(TOY.splitlines()) == pytest.approx(expected)
    assert list(map(model.score, TOY.splitlines())) == pytest.approx(expected)


def test_what_a_kind_cannot_do_is_refused_with_the_reason(arpas, toy_store):
    probing, bare = their_binary(arpas[2], "probing"), their_binary(arpas[2], "-v trie", "bare.bin")
    Path("unfinished.bin").write_bytes(
        b"mmap lm http://kheafield.com/code incomplete\n" + bytes(99)
    )
    Path("old.bin").write_bytes(Path(probing).read_bytes().replace(b"version 5", b"version 4"))
    before = sorted(os.listdir())
    for reason, attempt in [
        ("only hashes", lambda: tallygram.build(probing, "a.tgm")),
        ("only hashes", lambda: tallygram.export(probing, "a.arpa")),
        ("only hashes", lambda: tallygram.mix([probing, arpas[2]], "a.tgm")),
        ("without its words", lambda: tallygram.export(bare, "a.arpa")),
        ("without its words", lambda: tallygram.load(bare).next_words()),
        ("did not finish", lambda: tallygram.load("unfinished.bin")),
        ("another version", lambda: tallygram.load("old.bin")),
        ("already built", lambda: tallygram.load(probing, smoothing="mle")),
        ("order 2 or more", lambda: tallygram.build(arpas[2], "a.bin", order=1)),
        ("no ARPA form", lambda: toy_store.build("a.bin", smoothing="mle")),
        ("cannot be compressed", lambda: tallygram.build(arpas[2], "a.bin.gz")),
        ("is for a KenLM binary", lambda: tallygram.build(arpas[2], "a.tgm", trie=True)),
        ("named .binary", lambda: tallygram.export(toy_store, "a.tsv", trie=True)),
    ]:
        with pytest.raises(TallygramError, match=reason):
            attempt()
    assert sorted(os.listdir()) == before


def test_words_in_another_encoding_are_scored_and_convert_when_it_is_named():
    Path("a.arpa").write_bytes((CASES / "clean.arpa").read_bytes().replace(b"tea", b"th\xe9"))
    assert "th\ufffd" in tallygram.kenlm.Model(their_binary("a.arpa", "trie")).words
    with pytest.raises(TallygramError, match="--encoding"):
        tallygram.build("theirs.bin")
    assert "thé" in tallygram.build("theirs.bin", encoding="latin-1")


@pytest.mark.parametrize("kind", ["probing", "trie", "both"])
def test_a_damaged_file_gives_an_error_or_scores_but_never_leaves_its_arrays(kind):
    whole = Path(
        their_binary(CASES / "clean.arpa", KINDS[kind].replace("-q 8", "-q 3"))
    ).read_bytes()
    generator, refusals = random.Random(0), 0
    for size in range(34, len(whole), 7):
        Path("cut.bin").write_bytes(whole[:size])
        with pytest.raises(TallygramError, match="cut off"):
            tallygram.verify("cut.bin")
    for attempt in range(250):
        data, start = bytearray(whole), generator.randrange(88, len(whole) if attempt % 3 else 160)
        size = min(generator.choice([1, 1, 4, 40, 600]), len(whole) - start)
        data[start : start + size] = generator.choice(
            [generator.randbytes(size), b"\xff" * size, bytes(size)]
        )
        Path(name := f"{attempt}.bin").write_bytes(data)
        for use in (
            lambda path: tallygram.load(path).score_batch(["the tea is hot zzz", "the soup is on"]),
            lambda path: tallygram.load(path).generate(seed=0, max_tokens=3),
            lambda path: tallygram.build(path).score("the tea is hot"),
            tallygram.verify,
        ):
            try:
                use(name)
            except TallygramError:
                refusals += 1
    assert 250 < refusals < 950


def test_a_file_that_is_overwritten_while_open_is_noticed(arpas):
    model = tallygram.load(their_binary(arpas[4], "probing"))
    os.utime("theirs.bin", (1, 1))
    assert_close(scores(model), their_scores(arpas[4]))
    Path("theirs.bin").write_bytes(b"gone")
    with pytest.raises(TallygramError, match="overwritten"):
        model.score_batch(LINES)


@pytest.mark.parametrize(
    "flags",
    [
        "-o 3 --discount_fallback --skip_symbols",
        "--discount_fallback -o 3 - --verbose_header",
        "--order=4 -S 10% -T . --prune 0 0 1 --vocab_pad 900 --discount_fallback 0.4 0.9",
        "-o2 --interpolate_unigrams 0 --limit_vocab_file words --discount_fallback --vocab_est 9",
    ],
)
def test_lmplz_takes_the_real_programs_flags(arpas, flags):
    Path("words").write_text(" ".join(word for words in TRAINING[:30] for word in words), "utf-8")
    files = "--text", arpas[2].with_name("text"), "--arpa"
    theirs("lmplz", *flags.replace("-S 10%", "").split(), "-S", "40M", *files, "theirs.arpa")
    ours("lmplz", *flags.split(), *files, "ours.txt")
    assert_close(their_scores("ours.txt"), their_scores("theirs.arpa"))


def test_a_recipe_with_pipes_changes_by_one_word(arpas):
    arpa = run("lmplz", "-o", 3, stdin=as_text(TRAINING)).stdout
    run("build_binary", "-a", 255, "-s", "trie", "/dev/stdin", "lm.trie", stdin=arpa)
    assert_close(their_scores("lm.trie"), their_scores(arpas[3]))
    for arguments in "lmplz -o 3 --collapse_values", "build_binary -r a.arpa b.arpa c.bin":
        flag = re.search(r"--\w+|-r", arguments)[0]
        assert f"does not support {flag}" in run(*arguments.split(), ok=False).stderr
    assert "does not support a.txt" in run("lmplz", "-o", 2, "a.txt", ok=False).stderr


def test_lmplz_writes_to_a_pipe_by_its_name():
    outputs = "-", "/dev/stdout", "/dev/fd/1"
    piped = partial(run, alone=True)
    (arpa,) = {piped("lmplz", "-o", 2, "--arpa", name, stdin="a b\n").stdout for name in outputs}
    assert arpa.endswith("\\end\\\n")
    refused = piped("build_binary", "-", "/dev/stdout", stdin=arpa, ok=False)
    assert "cannot be written to a pipe" in refused.stderr


def test_lmplz_skips_the_symbols_that_the_real_program_does(monkeypatch):
    monkeypatch.setattr("tallygram.text.inputs.utf8.BLOCK_BYTES", 2000)
    odd = ["<unk>", "", "<unk> <unk>\tw0 <s> w1 <unk>\r", "w0<unk> <unk>s </s> <unk> w2"]
    Path("text").write_text("\n".join(odd * 200) + "\n" + as_text(TRAINING), "utf-8")
    flags = "lmplz -o 3 -S 40M --discount_fallback --skip_symbols --text text --arpa"
    theirs(*flags.split(), "theirs.arpa")
    ours(*flags.split(), "ours.arpa")
    lines = LINES + odd
    assert_close(their_scores("ours.arpa", lines), their_scores("theirs.arpa", lines))


@pytest.mark.parametrize("options", [{}, {"trie": True}, {"quantize": 6}])
@pytest.mark.parametrize("source", ["store", "arpa"])
def test_a_binary_is_pruned_to_its_own_size(zipf_store, arpas, source, options):
    source = zipf_store if source == "store" else their_binary(arpas[4], "trie")
    pruned = tallygram.build(source, "a.bin", max_size=60_000, **options)
    assert 0.97 * 60_000 <= os.path.getsize("a.bin") <= 60_000
    assert scores(pruned) == their_scores("a.bin")


def test_a_tokenizer_is_attached_wherever_text_is_read(capsys):
    model = tallygram.count_texts(["It is, it was.", "It was, was it?"], order=2).build("a.tgm")
    model.export("a.klm", trie=True, drop_tokenizer=True)
    Path("a.txt").write_text("It is, was it?\n")
    ours("tokenize", "a.klm", "a.txt", "--tokenizer", "words")
    assert capsys.readouterr().out == "It is , was it ?\n"
    ours("mix", "a.klm", "a.tgm", "-o", "mixed.tgm", "--tokenizer", "words")
    assert tallygram.load("mixed.tgm").score("it is, it") == pytest.approx(model.score("it is, it"))
    tallygram.filter("a.klm", "a.txt", "b.jsonl", against=model, tokenizer="words")
    row = json.loads(Path("b.jsonl").read_text())
    assert row["perplexity"] == pytest.approx(model.perplexity("It is, was it?"), 1e-4)
    with pytest.raises(TallygramError, match="given by its path"):
        tallygram.filter(model, "a.txt", "c.jsonl", tokenizer="chars")
