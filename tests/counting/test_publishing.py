"""A store is replaced whole, with its index, wherever the job is stopped."""

import os
import shutil
import sys
import threading
from functools import cache
from pathlib import Path

import pytest

import tallygram
from support import rows_of
from tallygram.counting import destination

KINDS = {
    "plain": {},
    "dated": {"year_pattern": r"\d{4}"},
    "by document": {"by_document": True},
    "by group": {"by": "year", "year_pattern": r"\d{4}", "metadata": "sheet.csv"},
    "indexed": {"index": True},
    "indexed by document": {"index": True, "by_document": True},
}
CHANGES = {"os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.chmod", "os.utime"}
watchers = []


@cache
def watch_the_disk():
    """A hook cannot be removed, so there is one, which calls whoever is watching."""
    sys.addaudithook(lambda event, _: event in CHANGES and watchers and watchers[0]())


def contents(folder):
    if not os.path.exists(folder) and not os.path.exists(f"{folder.parent}/.counts.tallygram-new"):
        return None
    tallygram.verify(folder)
    store = tallygram.open(folder)
    lines = store.info()["has_index"] and [line.right for line in store.concordance("old")]
    return rows_of(store), store.sql("SELECT count(*) FROM parts").fetchall(), lines


def snapshots_of(write, monkeypatch):
    """What `kill -9` would leave before each change to the disk, from publishing onwards."""
    publish, taken = destination.publish, []

    def copy():
        watchers.clear()
        shutil.copytree("out", folder := f"killed-{len(taken)}")
        taken.append(folder)
        watchers.append(copy)

    watch_the_disk()
    with monkeypatch.context() as patch:
        patch.setattr(destination, "publish", lambda *a: watchers.append(copy) or publish(*a))
        try:
            write()
        finally:
            watchers.clear()
    return taken


def check_every_stop(write, monkeypatch):
    store = Path("out/counts")
    before = contents(store)
    snapshots = snapshots_of(write, monkeypatch)
    after, seen = contents(store), {}
    assert before != after
    for folder in snapshots:
        listing = (
            tuple(sorted(os.listdir(folder))),
            os.path.exists(f"{folder}/.counts.tallygram-job/journal"),
        )
        # Many steps differ only in one more file's mode, or one more scratch file gone.
        seen.setdefault(listing, [folder, folder])[1] = folder
    assert len(seen) >= 3
    for folder in dict.fromkeys(name for ends in seen.values() for name in ends):
        shutil.rmtree("out")
        os.rename(folder, "out")
        assert (found := contents(store)) in (before, after)
        try:
            write()
        except tallygram.TallygramError as error:  # it had finished, and tidied up too
            assert found == after and "already exists" in str(error)
        assert contents(store) == after
        assert os.listdir("out") == ["counts"]


@pytest.mark.parametrize("way", ["new", "append", "force"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_count_that_is_killed_while_it_publishes(kind, way, monkeypatch):
    os.mkdir("out")
    Path("1900.txt").write_text("an old text")
    Path("1901.txt").write_text("the old and the new")
    Path("sheet.csv").write_text("file,year\n1900.txt,1900\n1901.txt,1901\n")
    options = {"order": 2, **KINDS[kind]}
    if way != "new":
        tallygram.count("1900.txt", "out/counts", **options).prepare()
        options[way] = True
    check_every_stop(lambda: tallygram.count("19*.txt", "out/counts", **options), monkeypatch)


@pytest.mark.parametrize("kind", ["merged", "imported", "google"])
def test_other_jobs_that_are_killed_while_they_publish(kind, monkeypatch):
    Path("1900.txt").write_text("the new text")
    source = tallygram.count("1900.txt", "source", order=2, year_pattern=r"\d{4}")
    source.export("a.tsv")
    source.export("shards")
    tallygram.count_texts(["an old text"], "out/counts", order=2)
    call, inputs = {
        "merged": (tallygram.merge, ["source"]),
        "imported": (tallygram.import_counts, "a.tsv"),
        "google": (tallygram.import_google_books, "shards"),
    }[kind]
    check_every_stop(lambda: call(inputs, "out/counts", force=True), monkeypatch)


def test_an_index_that_is_finished_is_not_made_again(monkeypatch):
    from tallygram.counting import pipeline, store_index

    def stop(*_):
        raise KeyboardInterrupt

    Path("a.txt").write_text("an old text")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(pipeline, "record_sources", stop)
        tallygram.count("a.txt", "counts", index=True)
    monkeypatch.setattr(store_index, "write_index", stop)
    assert tallygram.count("a.txt", "counts", index=True).concordance("old")[0].right == "text"


def test_readers_always_find_the_index_while_text_is_appended():
    store = tallygram.count_texts(["old 0"], "counts", order=2, index=True, by_document=True)

    def append():
        for number in range(1, 13):
            tallygram.count_texts([f"old {number}"], "counts", append=True)

    (writer := threading.Thread(target=append)).start()
    totals = []
    while writer.is_alive():
        assert store.info()["has_index"]
        totals.append(store.concordance("old").total)
    assert totals == sorted(totals)
    assert store.concordance("old").total == 13
