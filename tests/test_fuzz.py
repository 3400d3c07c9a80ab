"""Damaged input gives an answer or a message, never another error. Kernels check their bounds here.

Set TALLYGRAM_EXAMPLES for a longer run.
"""

import gzip
import json
import shutil
import struct
import zlib
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tallygram
from support import CASES, TOY, rows_of
from tallygram import TallygramError

often = settings(max_examples=4 * settings.default.max_examples)
ODD = [
    b"",
    b"\n",
    b"\t",
    b" ",
    b"\0",
    b"\xff",
    b"-",
    b"9" * 25,
    b'"',
    b",",
    b"\\",
    b"e",
    b"<s>",
    b"\r",
]


@st.composite
def mutated(draw, data):
    data = bytearray(data)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        length = draw(st.sampled_from([0, 1, 1, 2, 9, 1000]))
        data[start : start + length] = draw(st.sampled_from(ODD) | st.binary(max_size=3))
    return bytes(data)


def use(model):
    model.score("Make it work the tea")
    model.score_batch(["Let me go", ""])
    model.explain("Let it see")
    model.next_words("Make it")
    model.generate(seed=1, max_tokens=9)
    model.generate(seed=1, max_tokens=3, top_p=0.9)
    model.export("out.arpa", force=True)


@often
@given(mutated((CASES / "clean.arpa").read_bytes()))
def test_arpa(data):
    Path("a.arpa").write_bytes(data)
    with suppress(TallygramError):
        use(tallygram.load("a.arpa"))


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.txt", "Mr. É said “go.” <s> 中\n\nb".encode()),
        ("a.jsonl", b'{"text": "a \\u00e9", "year": 1900}\n{"year": "1901-02-03", "text": "b"}\n'),
        ("a.csv", b'year,text\n1900,"a, ""b""\nc"\n1901,d\n'),
        ("a.tsv", b'year\ttext\n1900\t"a\n1901\td\n'),
    ],
)
@given(choices=st.data())
def test_text(name, data, choices):
    Path(name).write_bytes(choices.draw(mutated(data)))
    options = {
        "tokenizer": choices.draw(st.sampled_from(["words", "whitespace", "chars", "google"])),
        "split": choices.draw(st.sampled_from(["lines", "sentences", "documents"])),
        "encoding_errors": choices.draw(st.sampled_from(["strict", "replace"])),
        "year_column": None if name == "a.txt" else "year",
    }
    with suppress(TallygramError):
        store = tallygram.count(name, order=2, **options)
        assert sum(n for g, n in rows_of(store).items() if len(g) == 1) == store.totals.tokens


@often
@given(mutated(b"a b\t1900,5,2\t1901,7,3\nc_ADJ d\t1900,1,1\ne f\t2000,12,1\n"))
def test_google_rows_are_read_as_plain_python_reads_them_or_refused(data):
    Path("2-00000-of-00001.gz").write_bytes(gzip.compress(data))
    with suppress(TallygramError):
        store = tallygram.import_google_books("2-00000-of-00001.gz", keep_tags=True)
        lines = (line.rstrip(bytes(range(33))) for line in data.split(b"\n"))
        fields = [field for line in lines for field in line.split(b"\t")[1:]]
        sums = store.manifest.sums
        assert sums["years2"] + sums["tagged2"] == sum(int(f.split(b",")[1]) for f in fields)


@often
@given(mutated(b"a b\t12\nc\t3\na\t4\n") | mutated(b'ngram,count\n"a ,",12\na,3\n'))
def test_count_files(data):
    Path("a.txt").write_bytes(data)
    with suppress(TallygramError):
        use(tallygram.import_counts("a.txt").build())


@pytest.fixture(scope="module")
def dated(tmp_path_factory):
    path = tmp_path_factory.mktemp("dated") / "1900.txt"
    path.write_text(TOY)
    return tallygram.count(path, order=3, tokenizer="google", year_pattern=r"\d{4}")


@often
@given(
    st.lists(
        st.sampled_from([*"*+-/,()[]\\' \0", " * ", " / ", "it", "<s>", "_NOUN", "2", "\ud800"])
        | st.text(max_size=2),
        max_size=9,
    ).map("".join)
)
def test_patterns_and_trend_queries(dated, text):
    for call in dated.lookup, dated.count, dated.trend, lambda t: dated.query("top", top=t):
        with suppress(TallygramError):
            call(text)


def places(value, path=()):
    yield path
    items = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if type(value) is list
        else ()
    )
    for key, item in items:
        yield from places(item, (*path, key))


def with_one_value_changed(text, choices):
    content = inner = json.loads(text)
    *path, last = choices.draw(st.sampled_from(list(places(content))[1:]))
    for key in path:
        inner = inner[key]
    inner[last] = choices.draw(st.sampled_from([None, -1, 0, 1, 7, 2**70, 0.5, "x", [], {}, True]))
    return json.dumps(content).encode()


@often
@given(choices=st.data())
def test_manifests(dated, choices):
    shutil.copytree(dated.path, "counts", dirs_exist_ok=True)
    manifest = Path("counts/manifest.json")
    manifest.write_bytes(with_one_value_changed(manifest.read_bytes(), choices))
    for call in (
        lambda store: store.info(),
        lambda store: (store.count("Make it"), store.lookup("Make *"), store.trend("it")),
        lambda store: use(store.build()),
        lambda store: tallygram.verify(store.path),
    ):
        with suppress(TallygramError):
            call(tallygram.open("counts"))


@pytest.fixture(scope="module")
def model_files(toy_store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return [
        Path(toy_store.build(folder / f"{q}.tgm", quantize=q).path).read_bytes() for q in (None, 4)
    ]


@often
@given(choices=st.data())
def test_damaged_model_bytes_never_crash_and_verify_finds_them(model_files, choices):
    data = bytearray(choices.draw(st.sampled_from(model_files)))
    start, generator = choices.draw(st.integers(0, len(data) - 1)), choices.draw(st.randoms())
    for place in range(start, min(start + choices.draw(st.sampled_from([1, 8, 200])), len(data))):
        data[place] ^= generator.randint(1, 255)
    Path("a.tgm").unlink(missing_ok=True)
    Path("a.tgm").write_bytes(data)
    with suppress(TallygramError):
        use(tallygram.load("a.tgm"))
    with pytest.raises(TallygramError, match=r"a\.tgm"):
        tallygram.verify("a.tgm")


@often
@given(choices=st.data())
def test_model_descriptions_with_a_valid_checksum(model_files, choices):
    data = choices.draw(st.sampled_from(model_files))
    (position,) = struct.unpack_from("<Q", data, 16)
    text = with_one_value_changed(data[position:], choices)
    header = struct.pack("<IQQ", zlib.crc32(text), position, len(text))
    Path("a.tgm").unlink(missing_ok=True)
    Path("a.tgm").write_bytes(data[:12] + header + data[32:position] + text)
    with suppress(TallygramError):
        tallygram.info("a.tgm")
        tallygram.verify("a.tgm")
        use(tallygram.load("a.tgm"))


@given(choices=st.data())
def test_damaged_tables_are_named(toy_store, choices):
    shutil.copytree(toy_store.path, "counts", dirs_exist_ok=True)
    path = choices.draw(st.sampled_from(sorted(Path("counts").glob("*/*.parquet"))))
    data = bytearray(path.read_bytes())
    data[choices.draw(st.integers(0, len(data) - 1))] ^= choices.draw(st.integers(1, 255))
    path.write_bytes(data[: choices.draw(st.sampled_from([None, None, None, -1]))])
    for call in lambda s: s.count("Make it"), lambda s: s.lookup("* * *"), lambda s: use(s.build()):
        with suppress(TallygramError):
            call(tallygram.open("counts"))
    with pytest.raises(TallygramError, match=str(path)):
        tallygram.verify("counts")
