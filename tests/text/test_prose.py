import gzip
import json
import random
import tarfile
import textwrap
from pathlib import Path

import numpy as np
import pytest

import tallygram
import tallygram.index
from support import rows_of, run, shared, shrunk
from tallygram.text.inputs.prose import LINES as BY_LINE
from tallygram.text.inputs.prose import ways_of
from tallygram.text.inputs.reader import Reader
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.tokenizer import Tokenizer

WORDS = "the old ferry left before dawn and nobody saw what it carried across that grey water"


def sentences(seed, count):
    chance, words = random.Random(seed), WORDS.split()
    lists = [chance.choices(words, k=chance.randint(3, 25)) for _ in range(count)]
    return [" ".join(each).capitalize() + chance.choice("...?!") for each in lists]


SENTENCES = sentences(0, 120)
PARAGRAPHS = [" ".join(SENTENCES[start : start + 4]) for start in range(0, 120, 4)]
WRAPPED = "\n\n".join(textwrap.fill(paragraph, 66) for paragraph in PARAGRAPHS)
PROSE = {
    "wrapped": WRAPPED,
    "wrapped, from Windows": "\ufeff" + WRAPPED.replace("\n", "\r\n"),
    "wrapped and indented": "\n".join(textwrap.fill("   " + each, 50) for each in PARAGRAPHS),
    "a paragraph to a line": "\n".join(PARAGRAPHS),
    "after a long list of contents": "Chapter 12\n\n" * 8000 + "\n\n".join([WRAPPED] * 40),
    "with footnotes": "\n".join(f"{each}[12]" for each in PARAGRAPHS),
    "one line": " ".join(PARAGRAPHS),
}
LINES = {
    "sentences": "\n".join(SENTENCES),
    "with titles": "\n".join(f"Mr. Grey said so: {each}" for each in SENTENCES),
    "now and then two": "\n".join(SENTENCES + PARAGRAPHS[:3]),
    "no stops": "\n".join(each[:-1] for each in SENTENCES),
    "no stops or capitals": "\n".join(each[:-1].lower() for each in SENTENCES),
    "as long as each other": "\n".join(textwrap.wrap(" ".join([WORDS] * 30), 60)),
    "tokenised": "\n".join(PARAGRAPHS).replace(".", " ."),
    "messages": "\n".join(each[:-1] for each in PARAGRAPHS),
    "transcripts": "\n".join(
        "mr. " * (number % 9 == 0) + each[:-1].lower() for number, each in enumerate(SENTENCES)
    ),
    "short questions": "what time does the shop open today?\nwe went down to the sea at night\n"
    * 9,
    "searches": "how to install node.js on a laptop\nweather in the old town tomorrow\n" * 9,
    "verse": "\n".join(line[:1].upper() + line[1:] for line in WRAPPED.split("\n")),
}


@pytest.mark.parametrize("name", [*PROSE, *LINES])
def test_a_file_is_split_as_a_reader_would(name):
    Path("in.txt").write_bytes((PROSE | LINES)[name].encode())
    split = "sentences" if name in PROSE else "lines"
    expected = rows_of(tallygram.count("in.txt", order=3, split=split))
    assert rows_of(tallygram.count("in.txt", order=3)) == expected


def test_each_file_goes_its_own_way_however_it_is_cut_and_the_summary_says_so():
    Path("in").mkdir()
    texts = {"a.txt": WRAPPED, "b.txt": LINES["messages"], "c.txt": PROSE["one line"]}
    for name, text in texts.items():
        Path("in", name).write_text(text)
    parts = [tallygram.count("in", split="sentences", exclude="b.txt")]
    parts.append(tallygram.count("in", split="lines", include="B.*"))
    prose, lines = map(rows_of, parts)
    expected = {key: prose.get(key, 0) + lines.get(key, 0) for key in prose | lines}
    summary = run("count", "in", "-o", "store").stderr
    assert "2 files as prose" in summary and "1 a line at a time" in summary
    assert rows_of("store") == expected
    with shrunk(passage=300, window=200, section=1000, chunk=1000, file_bytes=1):
        assert rows_of(tallygram.count("in", workers=7)) == expected


def test_a_model_reads_text_by_the_same_rule():
    Path("in.txt").write_text(WRAPPED)
    model = tallygram.train("in.txt", "m.tgm", order=3)
    expected = model.evaluate(SENTENCES, split="lines")
    assert model.evaluate_files("in.txt") == pytest.approx(expected)
    assert model.evaluate(WRAPPED) == pytest.approx(expected)
    assert run("tokenize", "m.tgm", stdin=WRAPPED).stdout.count("\n") == len(SENTENCES)


def test_records_keep_to_lines_unless_they_are_wrapped():
    texts = [PARAGRAPHS[0], WRAPPED, "", LINES["no stops"], textwrap.fill(PARAGRAPHS[1], 60)]
    lines = [PARAGRAPHS[0], *SENTENCES, LINES["no stops"], *SENTENCES[4:8]]
    expected = rows_of(tallygram.count_texts(lines, split="lines"))
    Path("in.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    assert rows_of(tallygram.count_texts(texts)) == rows_of(tallygram.count("in.jsonl")) == expected
    model = tallygram.count_texts(texts).build()
    each = [model.perplexity_batch([text])[0] for text in texts]
    assert model.perplexity_batch(texts) == pytest.approx(each, nan_ok=True)


def test_whitespace_keeps_to_lines():
    Path("in.txt").write_text(WRAPPED)
    store = tallygram.count("in.txt", tokenizer="whitespace")
    assert store.totals.sentences == WRAPPED.count("\n") + 1


def test_every_novel_is_prose_and_is_not_once_it_has_a_sentence_to_a_line():
    with tarfile.open(shared("corpora/novels.tar.xz")) as archive:
        heads = [archive.extractfile(m).read(1 << 16) for m in archive if m.isfile()]
    tokenizer = Tokenizer()
    novels = Strings.of(head.decode(errors="ignore") for head in heads)
    assert BY_LINE not in ways_of(novels, tokenizer, are_files=True)
    texts, bounds = tokenizer.sequences(novels, "sentences")
    split = Strings.of("\n".join(texts.slice(*bounds[n : n + 2]).tolist()) for n in range(98))
    # One is double-spaced, so that its "sentences" are wrapped lines.
    assert np.count_nonzero(ways_of(split, tokenizer, are_files=True) != BY_LINE) == 1


BOOK = """The Project Gutenberg eBook of The Ferry

Title: The Ferry

*** START OF THE PROJECT GUTENBERG EBOOK THE FERRY, AND OTHER
TALES ***

{}

End of the Project Gutenberg EBook of The Ferry

*** END OF THE PROJECT GUTENBERG EBOOK THE FERRY ***

Here stand the terms of the Project Gutenberg License. {}
"""


@pytest.mark.parametrize("ending", ["Write to hear about new\neBooks.", "That is all."])
@pytest.mark.parametrize("copies", [1, 40])
def test_a_gutenberg_book_is_its_text_alone(ending, copies):
    text = "\n\n".join([WRAPPED] * copies)
    book = BOOK.format(text, ending).replace("\n", "\r\n")
    after = "\nA note of mine.\n" * ("hear" in ending)
    Path("books.txt.gz").write_bytes(gzip.compress((book * 2 + after).encode()))
    expected = rows_of(tallygram.count_texts([text, text, after], split="sentences"))
    assert rows_of(tallygram.count("books.txt.gz")) == expected


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_the_volunteers_credit_is_not_the_books_text(ending):
    text = "Produced by Ann Grey and the\nProofreading Team\n\nOne.\n\nProduced by steam."
    Path("in.txt").write_text(BOOK.format(text, ""), newline=ending)
    assert tallygram.count("in.txt", order=1).totals.words == 4


@pytest.mark.parametrize("split", ["auto", "documents"])
def test_a_word_that_a_soft_hyphen_breaks_is_whole(split):
    Path("a.txt").write_text(WRAPPED.replace("\nnobody", " no\xad\r\n  body"))
    Path("b.txt").write_text(WRAPPED)
    assert "\xad" in Path("a.txt").read_text()
    expected = rows_of(tallygram.count("b.txt", split=split))
    with shrunk(passage=300, window=200, section=1000, chunk=1000, file_bytes=1):
        assert rows_of(tallygram.count("a.txt", split=split)) == expected


def test_text_after_a_book_with_no_licence_stays():
    Path("in.txt").write_text(BOOK.format("One.", "").partition("Here")[0] + "Two.\n")
    assert tallygram.count("in.txt", order=1).totals.words == 2


def counted(text, **options):
    Path("in.txt").write_bytes(text.encode())
    return tallygram.count("in.txt", **{"order": 2, **options})


def test_lines_that_are_not_wrapped_are_never_joined():
    log = "2024 Login failed. Retrying as before.\n" * 2 + "2024 Session opened for root\n"
    assert counted(log * 99).count("root 2024") == 0
    turns = [f"ann: {each}\nbob: {each[:60]} and so I" for each in PARAGRAPHS]
    store = counted("\n".join(turns))
    assert store.count("<s> ann") == store.count("<s> bob") == len(turns)
    assert store.totals.sentences > 4 * len(turns)


def test_a_sentence_ends_after_its_footnotes():
    assert counted("It was so.[1][a] It was.[12] Or not.").count("] </s>") == 2


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("tokenizer", ["words", "chars"])
def test_sections_of_unlike_text_do_not_depend_on_how_the_work_is_divided(start, tokenizer):
    kinds = [WRAPPED.replace(" nobody ", " no-\nbody ", 9), *PROSE.values(), *LINES.values()]
    chance = random.Random(1)
    text = start + "\n".join(chance.choice(kinds)[-chance.randint(1, 5000) :] for _ in range(25))
    options = {"order": 3, "tokenizer": tokenizer}
    with shrunk(section=1500, window=150):
        expected = rows_of(counted(text, workers=1, **options))
        Path("in.txt.gz").write_bytes(gzip.compress(text.encode()))
        assert rows_of(tallygram.count("in.txt.gz", **options)) == expected
        with shrunk(section=1500, window=150, passage=333, chunk=1, file_bytes=1, run=9000):
            assert rows_of(counted(text, workers=7, **options)) == expected


def test_a_byte_order_mark_does_not_move_the_sections():
    Path("in.txt").write_text("\ufeff" + "ab cd ef " * 2000, "utf-8")
    reader = Reader(Tokenizer(split="auto"))
    with shrunk(section=1000, window=100):
        (source,) = reader.walk(["in.txt"])
        divided = reader.read_each(extent for extent, _ in reader.divide(source, 3000))
        whole = reader.read_all(["in.txt"])
        assert [p.documents[0] for p in divided] == [p.documents[0] for p in whole]


def test_joined_files_are_each_split_in_their_own_way():
    with shrunk(section=len(WRAPPED), window=150):
        store = counted(f"{LINES['no stops']}\n\n" * 3 + f"{WRAPPED}\n\n" * 3)
    assert store.totals.sentences == pytest.approx(6 * len(SENTENCES), rel=0.1)


@pytest.mark.parametrize("copies", [1, 70])
def test_a_broken_word_is_rejoined_only_if_the_text_prefers_it_whole(copies):
    ends = "an Engi-\r\n  neer, a pocket-\nhandkerchief, to-\nday"
    text = f"{WRAPPED} The engineer came to-day, to-day and today with {ends}.\n\n" * copies
    for store in counted(text, order=3, index=True), tallygram.count_texts([text], order=3):
        found = store.count_batch(["Engineer ,", "pocket-handkerchief", "to-day", "today"])
        assert found.tolist() == [copies, copies, 3 * copies, copies]
    assert counted(text, split="lines").count("Engineer") == 0


@pytest.mark.parametrize(
    "paste",
    [
        "He left. She came.\n\nYes.\n\nNo, she did not come at all that day or the next",
        "He left the town at dawn with the good old Mr.\nGrey and Ann. She came.\n\nYes.",
        "He left the town at dawn, and he took along\nAnn. She came.\n\nYes.\n\nNo.",
    ],
)
def test_a_model_of_prose_does_not_guess_from_a_short_text(paste):
    store = counted(WRAPPED, index=True)
    store.build("m.tgm")
    others = store.model(), tallygram.index.build("in.txt", "index").model()
    for model in tallygram.load("m.tgm"), tallygram.load("m.tgm", lowercase=True), *others:
        assert model.evaluate(paste) == model.evaluate(paste, split="sentences")
        assert model.evaluate("one\ntwo") == model.evaluate("one\ntwo", split="lines")
    of_lines = counted(LINES["no stops"]).build()
    assert of_lines.evaluate("He left. She came.").tokens == 7
