import csv
import gzip
import os
import re
import threading
import zipfile
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import tallygram
from support import rows_of, run, shared
from tallygram.files import downloads

# ngram: {year: (count, volumes)}
UNIGRAMS = {
    "Tea": {1950: (1, 1)},
    "tea": {1900: (5, 2), 1950: (5_000_000_000, 3)},
    "tea_NOUN": {1900: (4, 2)},
    "_NOUN_": {1900: (9, 2)},
    "AUTO_INCREMENT": {1950: (2, 1)},
    '"': {1900: (3, 1)},
}
BIGRAMS = {
    "_START_ tea": {1900: (2, 1)},
    "tea _END_": {1950: (3, 1)},
    "tea _VERB_": {1900: (1, 1)},
    'tea "': {1900: (2, 1)},
}
PLAIN = {
    ("Tea",): 1,
    ("tea",): 5_000_000_005,
    ("AUTO_INCREMENT",): 2,
    ('"',): 3,
    ("<s>", "tea"): 2,
    ("tea", "</s>"): 3,
    ("tea", '"'): 2,
}
V3, V2 = "20200217/eng-gb", "googlebooks-eng-all-{}-20120701{}"


def save(name, text):
    path = Path("site", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())


@pytest.fixture(autouse=True)
def site(in_empty_folder):
    shards = {"1-00000-of-00001": UNIGRAMS}
    shards |= {f"2-0000{n}-of-00002": dict(list(BIGRAMS.items())[n::2]) for n in (0, 1)}
    for name, rows in shards.items():
        fields = {g: [f"{y},{c},{v}" for y, (c, v) in s.items()] for g, s in rows.items()}
        save(f"{V3}/{name}.gz", "".join("\t".join([g, *f]) + "\n" for g, f in fields.items()))
    for name, rows in (V2.format("1gram", "-t"), UNIGRAMS), (V2.format("2gram", "-te"), BIGRAMS):
        lines = (f"{g}\t{y}\t{c}\t{v}\n" for g, s in rows.items() for y, (c, v) in s.items())
        save(f"{name}.gz", "".join(lines))
    for name, early in (f"{V3}/totalcounts-1", 50), (f"{V3}/totalcounts-2", 60):
        save(name, f" \t1900,{early},7,2\t1950,10000000000,9,3\t")
    save(V2.format("totalcounts", ".txt"), " \t1900,50,7,2\t1950,10000000000,9,3\t")


@pytest.mark.parametrize("files", [f"site/{V3}", "site/googlebooks*"])
def test_tags_stay_out_of_counts_and_serve_trends(files):
    store = tallygram.import_google_books(files, keep_tags=True)
    assert rows_of(store) == PLAIN
    assert rows_of(store, "years")["tea", 1950] == (5_000_000_000, 3)
    series = store.trend("tea, tea_NOUN, _NOUN_, *_NOUN", "1900", 0).series
    assert [line.timeseries for line in series] == [[0.1], [0.08], [0.18], [0.08]]
    assert "tea_NOUN" not in store.build()
    tallygram.verify(store.path)


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({"years": "1900-1949"}, {"tea": 5, '"': 3, "<s> tea": 2, 'tea "': 2}),
        ({"min_count": 3}, {"tea": 5_000_000_005, '"': 3, "tea </s>": 3}),
        (
            {"lowercase": True, "vocabulary": ["TEA"], "keep_years": False},
            {"tea": 5_000_000_006, "<s> tea": 2, "tea </s>": 3},
        ),
        ({"words_only": True, "years": (1900, 1900)}, {"tea": 5, "<s> tea": 2}),
    ],
)
def test_options(options, rows):
    store = tallygram.import_google_books(f"site/{V3}", **options)
    assert {" ".join(ngram): count for ngram, count in rows_of(store).items()} == rows
    assert bool(rows_of(store, "years")) == options.get("keep_years", True)


def test_shards_append_and_what_is_missing_is_said():
    store = tallygram.import_google_books(f"site/{V3}/*-00000-*", "store")
    assert store.info()["missing"] == ["1 of the 2 shards of 2-grams", "the totals"]
    with pytest.warns(tallygram.TallygramWarning, match="lacks 1 of the 2 shards"):
        store.build()
    with pytest.warns(tallygram.TallygramWarning, match="counts and not frequencies"):
        assert store.trend("tea", "1900", 0).rows() == [("tea", 1900, 5)]
    for _ in range(2):
        tallygram.import_google_books(f"site/{V3}", "store", append=True)
    at_once = tallygram.import_google_books(f"site/{V3}")
    assert rows_of(store, "years") == rows_of(at_once, "years")
    assert (store.totals, store.info()["missing"]) == (at_once.totals, [])
    assert store.totals.sentences == 10


def test_doubtful_sets_of_files_are_refused():
    shard = Path(f"site/{V3}/1-00000-of-00001.gz")
    save("20200217/fre/3-00000-of-00001.gz", "a b c\t1900,1,1\n")
    os.mkdir("copy")
    Path("copy", shard.name).write_bytes(shard.read_bytes()[:-6])
    save("4-00000-of-00001.gz", "a b c d\t1900,1,1\na b c e\t1900,1\n")
    save("5-00000-of-00001.gz", "a b c\t1900,1,1\n")
    for files, message in (
        ([shard, "site/googlebooks*"], "different releases"),
        ([shard, "site/20200217/fre"], "different corpora"),
        ([shard, "copy"], "given twice"),
        ([shard, shard], "given twice"),
        (["copy"], "cut off"),
        (["site/4-*"], "line 2"),
        (["site/5-*"], "line 1.*must have 5 words"),
        ([__file__], "not named as Google"),
    ):
        with pytest.raises(tallygram.TallygramError, match=message):
            tallygram.import_google_books(files, "store")
        assert not os.path.exists("store")


class Unreliable(SimpleHTTPRequestHandler):
    """Drops each file's first two transfers part of the way through."""

    def send_head(self):
        is_missing = not os.path.exists(self.translate_path(self.path))
        if self.path.endswith(self.server.refused) or (is_missing and self.server.is_vague):
            return self.send_error(403)
        self.server.tries["HEAD"] += 1
        return self.send_error(503) if self.server.tries["HEAD"] == 2 else super().send_head()

    def do_GET(self):
        path = Path(self.translate_path(self.path))
        if not path.is_file():
            return super().do_GET()
        self.server.tries[path] += 1
        asked = re.match(r"bytes=(\d+)-", self.headers["Range"] or "")
        start = int(asked[1]) if asked and self.server.tries[path] % 2 == 0 else 0
        data = path.read_bytes()[start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data if self.server.tries[path] > 2 else data[:15])

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    handler = partial(Unreliable, directory=os.path.abspath("site"))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.tries, server.refused, server.is_vague = Counter(), (), False
        server.socket.listen(64)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def url(server, monkeypatch):
    monkeypatch.setattr(downloads, "RETRY", downloads.RETRY.new(backoff_factor=0))
    return f"http://127.0.0.1:{server.server_port}"


@pytest.mark.parametrize(
    ("corpus", "release", "missing"),
    [("eng-gb", 2020, "1 of the 2 shards"), ("eng", 2012, "perhaps some 2-gram shards")],
)
def test_a_refused_shard_is_not_passed_over(server, url, corpus, release, missing):
    save(V2.format("2gram", "-to.gz"), "to tea\t1900\t1\t1\n")
    server.refused = "-to.gz", "2-00001-of-00002.gz"
    options = {"corpus": corpus, "release": release, "orders": "2", "base_url": url}
    with pytest.raises(PermissionError, match=r"\.gz \(HTTP 403"):
        tallygram.import_google_books(download=True, **options)
    server.is_vague = True
    store = tallygram.import_google_books(download=True, **options)
    assert missing in str(store.info()["missing"])


@pytest.mark.parametrize(("corpus", "release"), [("eng-gb", 2020), ("eng", 2012)])
def test_download_survives_dropped_connections_and_absent_keys(url, corpus, release):
    options = {"corpus": corpus, "release": release, "orders": "1-2", "base_url": url}
    store = tallygram.import_google_books((), "store", download=True, **options)
    assert rows_of(store) == PLAIN
    assert store.trend("tea", "1900", 0).rows() == [("tea", 1900, 0.1)]
    assert sorted(os.listdir()) == ["site", "store"]


def test_download_of_the_zipped_2009_release(url):
    name = "googlebooks-eng-all-1gram-20090715-0.csv"
    with zipfile.ZipFile(f"site/{name}.zip", "w") as archive:
        archive.writestr(name, '"\t1900\t7\t6\t5\nan_ADJ\t1900\t1\t1\t1\n')
    store = tallygram.import_google_books(download=True, release=2009, base_url=url)
    assert rows_of(store, "years") == {('"', 1900): (7, 5), ("an_ADJ", 1900): (1, 1)}


def test_the_command_asks_before_it_downloads(url):
    command = "import", "google-books", "--download", "--corpus=eng-gb", f"--base-url={url}", "-os"
    asked = run(*command, stdin="n\n", ok=False).stderr
    assert re.search(r"1 shards?, \d+ B to download.*free", asked)
    assert not os.path.exists("s")
    run(*command, stdin="y\n")
    assert tallygram.open("s").count("Tea") == 1


def test_every_expected_sum_of_real_rows():
    folder = shared("google-books")
    with open(folder / "expected.tsv", encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[1:]
    stores = {}
    for name, ngram, first, last, count, volumes in rows:
        tokens = ngram.replace("_END_", "</s>").replace("_START_", "<s>")
        if name.startswith("top-ngrams"):
            store = tallygram.import_counts(folder / name)
            assert store.count(ngram.split(" ")) == int(count)
            continue
        if "totalcounts" in name:
            shard = next(
                p for p in sorted((folder / name).parent.iterdir()) if p.suffix[1:] in "gzip"
            )
            store = tallygram.import_google_books([shard, folder / name])
            source = "SELECT '*' AS ngram, * FROM year_totals"
        else:
            if name not in stores:
                stores[name] = tallygram.import_google_books(folder / name, keep_tags=True)
            store = stores[name]
            tables = {f.table for f in store.manifest.files if f.table[0] in "yt"}
            words = ", ".join(f"w{n + 1}" for n in range(store.order))
            source = " UNION ALL ".join(
                f"SELECT concat_ws(' ', {words}) AS ngram, * FROM {table}" for table in tables
            )
        query = f"""SELECT sum(count), sum(volumes) FROM ({source})
            WHERE $ngram IN ('*', ngram) AND year BETWEEN {first} AND {last}"""
        assert store.sql(query, {"ngram": tokens}).fetchall() == [(int(count), int(volumes))], name
    assert len(stores) == 7


@pytest.mark.parametrize("smoothing", ["kneser-ney", "stupid-backoff"])
def test_the_top_lists_complete_phrases(smoothing):
    lists = shared("google-books/top-ngrams") / "?grams_english_1a_no_pos.csv.gz"
    model = tallygram.import_counts(lists, tokenizer="google").build(smoothing=smoothing)
    assert model.next_words("one of the", 1)[0][0] == "most"
    assert model.next_words("at the end of", 1)[0][0] == "the"
