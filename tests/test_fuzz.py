"""Damaged input gives the right answer or a message. Kernels check their bounds here.

Set TALLYGRAM_EXAMPLES for a longer run.
"""

import csv
import gzip
import io
import json
import re
import shutil
import struct
import zlib
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tallygram
import tallygram.index
from reference import read_arpa
from support import CASES, TOY, rows_of
from tallygram import TallygramError
from tallygram.model.file.container import ModelFile
from tallygram.model.query.compiled import CompiledModel
from tallygram.text.patterns import Choice, read_pattern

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


def fuzz(check, *strategies):
    """`check` raises if its input is refused. Some must be taken, or it has tested nothing."""
    taken = []

    @often
    @given(st.tuples(*strategies))
    def each(arguments):
        taken.append(attempt(lambda: check(*arguments) or True) is not None)

    each()
    assert sum(taken) >= len(taken) // 20


def answers(model):
    return [
        model.score("Make it work the tea"),
        model.score_batch(["Let me go", ""]).tolist(),
        model.explain("Let it see"),
        model.next_words("Make it"),
        model.generate(seed=1, max_tokens=9),
        model.generate(seed=1, max_tokens=3, top_p=0.9),
        model.export("out.arpa", force=True) or Path("out.arpa").read_bytes(),
    ]


def attempt(call):
    """None for a refusal."""
    with suppress(TallygramError):
        return call()


def test_arpa_rows_are_read_as_plain_python_reads_them_or_refused():
    def check(data):
        Path("a.arpa").write_bytes(data)
        model = tallygram.load("a.arpa")
        rows, order, plain = read_arpa(answers(model)[-1].decode()), 0, {}
        for line in data.partition(b"\\end\\")[0].split(b"\n"):
            fields = re.findall(r"[^ \t\r\0]+", line.decode(errors="replace"))
            if fields and re.fullmatch(r"\\\d-grams:", fields[0]):
                order += 1
            elif fields and order:
                numbers = [fields[0], *fields[order + 1 :], 0][:2]
                plain[tuple(fields[1 : order + 1])] = [float(number) for number in numbers]
        assert rows.keys() - plain.keys() <= {("<unk>",), ("<s>",), ("</s>",)}
        for ngram in plain.keys() - {("<s>",)}:
            assert rows[ngram][0] == pytest.approx(min(plain[ngram][0], 0), rel=1e-5)
            if len(ngram) < order:
                assert rows[ngram][1] == pytest.approx(plain[ngram][1], rel=1e-5)

    fuzz(check, mutated((CASES / "clean.arpa").read_bytes()))


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.txt", "Mr. É said “go.” <s> 中\n\nb".encode()),
        ("a.jsonl", b'{"text": "a \\u00e9", "year": 1900}\n{"year": "1901-02-03", "text": "b"}\n'),
        ("a.csv", b'year,text\n1900,"a, ""b""\nc"\n1901,d\n'),
        ("a.tsv", b'year\ttext\n1900\t"a\n1901\td\n'),
    ],
)
def test_text(name, data):
    def check(choices):
        Path(name).write_bytes(choices.draw(mutated(data)))
        options = {
            "tokenizer": choices.draw(st.sampled_from(["words", "whitespace", "chars", "google"])),
            "split": choices.draw(st.sampled_from(["lines", "sentences", "documents"])),
            "encoding_errors": choices.draw(st.sampled_from(["strict", "replace"])),
            "year_column": None if name == "a.txt" else "year",
        }
        store = tallygram.count(name, order=2, **options)
        assert sum(n for g, n in rows_of(store).items() if len(g) == 1) == store.totals.tokens

    fuzz(check, st.data())


def test_google_rows_are_read_as_plain_python_reads_them_or_refused():
    def check(data):
        Path("2-00000-of-00001.gz").write_bytes(gzip.compress(data))
        store = tallygram.import_google_books("2-00000-of-00001.gz", keep_tags=True)
        lines = (line.rstrip(bytes(range(33))) for line in data.split(b"\n"))
        fields = [field for line in lines for field in line.split(b"\t")[1:]]
        sums = store.manifest.sums
        assert sums["years2"] + sums["tagged2"] == sum(int(f.split(b",")[1]) for f in fields)

    fuzz(check, mutated(b"a b\t1900,5,2\t1901,7,3\nc_ADJ d\t1900,1,1\ne f\t2000,12,1\n"))


def test_count_files_are_read_as_plain_python_reads_them_or_refused():
    def check(data):
        Path("a.txt").write_bytes(data)
        store = tallygram.import_counts("a.txt")
        text, plain = data.decode(), Counter()
        if re.match(r'.*count"?\s*[,\r\n]', text.partition("\n")[0] + "\n"):
            records = csv.DictReader(io.StringIO(text, newline=""), skipinitialspace=True)
            pairs = [
                [row[key] for key in records.fieldnames if key.strip() in ("ngram", "count")]
                for row in records
                if any(str(cell or "").strip() for cell in row.values())
            ]
        else:
            lines = (line.rstrip(bytes(range(33)).decode()) for line in text.split("\n"))
            pairs = [re.fullmatch(r"(?s)(.*)[\t ,](.+)", line).groups() for line in lines if line]
        for ngram, count in pairs:
            plain[tuple(re.findall(r"[^ \t\r\n\0]+", ngram))] += int(float(count))
        assert rows_of(store) == +plain
        if model := attempt(store.build):
            assert sum(p for _, p in model.next_words("a", None)) == pytest.approx(1, abs=1e-4)

    fuzz(check, mutated(b"a b\t12\nc\t3\na\t4\n") | mutated(b'ngram,count\n"a ,",12\na,3\n'))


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
    def fits(word, place):
        if isinstance(place, Choice):
            is_barred = word in ("<s>", "</s>") and word not in place.markers
            return re.fullmatch(place.regex, word) and not is_barred
        return place in (None, word)

    rows = rows_of(dated)
    assert dated.count("it") == dated.lookup("it")[0][1] == dated.trend("it").counts[0][0] == 5
    if (count := attempt(lambda: dated.count(text))) is not None:
        assert count == rows.get(tuple(dated.tokenizer.phrase(text)), 0)
    if (found := attempt(lambda: dated.lookup(text, None))) is not None:
        pattern = read_pattern(text, dated.tokenizer)
        assert {ngram: count for ngram, count in found if count} == {
            " ".join(ngram): count
            for ngram, count in rows.items()
            if len(ngram) == len(pattern) and all(map(fits, ngram, pattern))
        }
    if top := attempt(lambda: dated.query("top", top=text).fetchall()):
        counts = sorted((n for ngram, n in rows.items() if len(ngram) == 1), reverse=True)
        assert [row[1] for row in top] == counts[: int(text)]
    if trend := attempt(lambda: dated.trend(text)):
        assert trend.years == [1900]
        for line in trend.series:
            if (ngram := tuple(line.ngram.split(" "))) in rows:
                assert line.timeseries == pytest.approx([rows[ngram] / dated.totals.words])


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


def with_one_value_changed(content, choices):
    """Changes `content`. Returns the keys that lead to the value, and if it kept its type."""
    inner = content
    *path, last = choices.draw(st.sampled_from(list(places(content))[1:]))
    for key in path:
        inner = inner[key]
    old = inner[last]
    inner[last] = choices.draw(st.sampled_from([None, -1, 0, 1, 7, 2**70, 0.5, "x", [], {}, True]))
    return [*path, last], type(old) is type(inner[last]) or inner[last] is None


def with_a_valid_checksum(manifest, key, choices):
    """So that the change gets past the checksum, to the code behind it."""
    content = json.loads(manifest.read_bytes())
    del content[key]
    change = with_one_value_changed(content, choices)
    content[key] = zlib.crc32(json.dumps(content, sort_keys=True).encode())
    manifest.write_text(json.dumps(content))
    return change


STORE_QUESTIONS = [
    lambda store: store.count_batch(
        ["Make", "Make it", "Let it go", "see </s>", "<s> Let me"]
    ).tolist(),
    lambda store: [store.lookup(pattern, None) for pattern in ("Make *", "* * *")],
    lambda store: store.sql("FROM years2 ORDER BY ALL").fetchall(),
]


@given(choices=st.data())
def test_manifests(dated, choices):
    """A changed total, flag or setting may only describe another store, but no row may change."""
    shutil.copytree(dated.path, "counts", dirs_exist_ok=True)
    path, _ = with_a_valid_checksum(Path("counts/manifest.json"), "checksum", choices)
    refusal = ""
    try:
        tallygram.verify("counts")
    except TallygramError as error:
        refusal = str(error)
    assert "fails its checksum)" not in refusal
    for call in tallygram.info, tallygram.load, lambda path: tallygram.open(path).trend("it"):
        attempt(lambda call=call: call("counts"))
    for ask in STORE_QUESTIONS:
        answer = attempt(lambda ask=ask: ask(tallygram.open("counts")))
        # Only reading a file shows that its first or last row is not as listed.
        is_refused = refusal and (answer is None or {"first", "last"} & {*path})
        assert is_refused or path[0] == "tokenizer" or answer == ask(dated)


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    (folder / "a.txt").write_text(TOY)
    return tallygram.index.build(folder / "a.txt", folder / "index")


def test_index_manifests(index):
    def check(choices):
        shutil.copytree(index.path, "index", dirs_exist_ok=True)
        path, _ = with_a_valid_checksum(Path("index/index.json"), "crc32", choices)
        changed = tallygram.index.open("index")
        assert changed.lookup("* *", None) == index.lookup("* *", None) or path[0] == "tokenizer"

    fuzz(check, st.data())


@pytest.fixture(scope="module")
def model_files(toy_store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return [
        Path(toy_store.build(folder / f"{q}.tgm", quantize=q).path).read_bytes() for q in (None, 4)
    ]


@often
@given(choices=st.data())
def test_damaged_model_bytes_are_refused(model_files, choices):
    data = bytearray(choices.draw(st.sampled_from(model_files)))
    start, generator = choices.draw(st.integers(0, len(data) - 1)), choices.draw(st.randoms())
    for place in range(start, min(start + choices.draw(st.sampled_from([1, 8, 200])), len(data))):
        data[place] ^= generator.randint(1, 255)
    Path("a.tgm").unlink(missing_ok=True)
    Path("a.tgm").write_bytes(data)
    with pytest.raises(TallygramError, match=r"a\.tgm"):
        tallygram.load("a.tgm")
    # Kernels meet such bytes if a file changes while open, and must stay within their arrays.
    with open("a.tgm", "rb") as file, suppress(TallygramError):
        answers(tallygram.Model(CompiledModel(ModelFile.map(file, "a.tgm"))))


@often
@given(choices=st.data())
def test_model_descriptions_with_a_valid_checksum(model_files, choices):
    data = choices.draw(st.sampled_from(model_files))
    (position,) = struct.unpack_from("<Q", data, 16)
    path, kept_type = with_one_value_changed(description := json.loads(data[position:]), choices)
    text = json.dumps(description).encode()
    header = struct.pack("<IQQ", zlib.crc32(text), position, len(text))
    for name, content in ("a", data[:12] + header + data[32:position] + text), ("intact", data):
        Path(f"{name}.tgm").unlink(missing_ok=True)
        Path(f"{name}.tgm").write_bytes(content)
    attempt(lambda: tallygram.info("a.tgm"))
    found = attempt(lambda: answers(tallygram.load("a.tgm")))
    # Another width or setting is a well-formed description of some other model.
    is_another = kept_type and path[0] not in ("checksums", "details", "quantize")
    assert found is None or is_another or found == answers(tallygram.load("intact.tgm"))


@given(choices=st.data())
def test_damaged_tables_are_named(dated, choices):
    shutil.copytree(dated.path, "counts", dirs_exist_ok=True)
    path = choices.draw(st.sampled_from(sorted(Path("counts").glob("*/*.parquet"))))
    data = bytearray(path.read_bytes())
    data[choices.draw(st.integers(0, len(data) - 1))] ^= choices.draw(st.integers(1, 255))
    path.write_bytes(data[: choices.draw(st.sampled_from([None, None, None, -1]))])
    for ask in *STORE_QUESTIONS, lambda store: answers(store.build()):
        try:
            assert ask(tallygram.open("counts")) == ask(dated)
        except TallygramError as error:
            assert f"{path} is damaged" in str(error)
    with pytest.raises(TallygramError, match=str(path)):
        tallygram.verify("counts")
