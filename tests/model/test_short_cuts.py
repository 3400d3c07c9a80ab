"""The scorer's ways of doing less, each against a plain answer."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tallygram
from support import need
from tallygram.files import mapped_files
from tallygram.model.query.single_text import SHORT_TEXT
from tallygram.text.packed_texts import packed_texts
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.tokenizer import Tokenizer
from tallygram.text.vocabulary import MISSING, Vocabulary

LACKS_A_SUFFIX = """\\data\\
ngram 1=6\nngram 2=1\nngram 3=1
\\1-grams:\n-9 <unk>\n-9 <s>\n-1 </s>\n-1 a\n-1 b\n-1 c
\\2-grams:\n-0.5 a b
\\3-grams:\n-0.25 a b c
\\end\\
"""
LONG_PIECES = st.lists(
    st.sampled_from([*"a   \t\r\0\x01é語😀", "word", "ы" * 15, "x" * 31]), max_size=60
)
TEXTS = st.lists(LONG_PIECES.map("".join), max_size=12)


@given(TEXTS)
def test_texts_are_packed_as_they_encode(texts):
    assert packed_texts(texts).tolist() == texts


@given(TEXTS)
def test_whitespace_is_cut_many_bytes_at_a_time(texts):
    words, bounds = Tokenizer("whitespace").scan(Strings.of(texts))
    plain = [text.replace("\0", " ").encode().split() for text in texts]
    assert [word.encode() for word in words.tolist()] == [word for line in plain for word in line]
    assert np.diff(bounds).tolist() == list(map(len, plain))


def test_words_that_begin_alike_are_told_apart():
    asked = ["x" * size + end for size in range(50) for end in ("", "\0", "y", "yz", "z")][1:]
    known = {word: number for number, word in enumerate(asked[::2])}
    found = Vocabulary.of(Strings.of(known)).find(Strings.of(asked))
    assert found.tolist() == [known.get(word, MISSING) for word in asked]


def test_a_row_is_found_though_its_suffix_has_none():
    Path("a.arpa").write_text(LACKS_A_SUFFIX)
    assert tallygram.load("a.arpa").score("a b c", bos=False, eos=False) == -1.75


@pytest.mark.parametrize("tokenizer", ["whitespace", "words", "chars"])
@pytest.mark.parametrize("size", [0, SHORT_TEXT, SHORT_TEXT + 1])
def test_one_text_scores_as_in_a_batch(tokenizer, size):
    model = tallygram.count_texts(["a b a c , b"], order=3, tokenizer=tokenizer).build()
    for text in ("a b , " * size)[:size], "," * size, " " * size:
        for ends in {"bos": True, "eos": True}, {"bos": False, "eos": False}:
            assert model.score(text, **ends) == pytest.approx(model.score_batch([text], **ends)[0])


def test_a_copy_is_noticed_between_looks_at_the_file(toy_model, zipf_store, monkeypatch):
    need(os.name == "posix", "a system that lets a mapped file be overwritten")
    monkeypatch.setattr(mapped_files, "_SECONDS_BETWEEN_LOOKS", 1e6)
    model = zipf_store.build("a.tgm")
    model.score("a")
    with open(toy_model.path, "rb") as other, open("a.tgm", "r+b") as file:
        shutil.copyfileobj(other, file)
    with pytest.raises(tallygram.TallygramError, match="overwritten"):
        model.score("a")


@pytest.mark.parametrize(
    ("times_its_size", "advice"), [(0.5, ["rr", "rr"]), (2, ["rr", "hg"]), (100, ["hg", "hg"])]
)
def test_reading_ahead_waits_for_room_and_for_use(zipf_store, monkeypatch, times_its_size, advice):
    need(os.path.exists("/sys/kernel/mm/transparent_hugepage"), "Linux with huge pages")

    def flags():
        own = Path("/proc/self/smaps").read_text().partition(os.path.abspath("a.tgm"))[2]
        return " ".join({"rr", "hg"} & {*own.partition("VmFlags:")[2].partition("\n")[0].split()})

    zipf_store.build("a.tgm").close()
    memory = times_its_size * os.path.getsize("a.tgm")
    monkeypatch.setattr(mapped_files, "default_memory", lambda: memory)
    model = tallygram.load("a.tgm")
    model.score("a b")
    at_first = flags()
    model.score_batch(["a b " * 1000])
    assert [at_first, flags()] == advice
