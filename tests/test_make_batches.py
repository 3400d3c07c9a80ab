"""`make batches` keeps a store for each subfolder."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import tallygram
from support import ROOT

pytestmark = pytest.mark.usefixtures("make_venv")


def write(path, text="one\n"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def make(*arguments, texts="crawl", store="corpus", ok=True):
    places = {"VENV": "venv", "INPUT": texts, "STORE": store}
    given = [f"{name}={path and Path(path).absolute()}" for name, path in places.items()]
    command = ["make", "-C", ROOT, "batches", "COUNT_OPTIONS=--order 1", *given, *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode == 0) == ok and "Traceback" not in result.stderr, result.stderr
    return result.stderr.replace(f"{os.getcwd()}/", "")


def counted(log):
    return sorted(re.findall(r"Counting (crawl/\w+) into", log))


def test_only_new_and_changed_subfolders_are_counted():
    for name in "added", "changed", "deleted", "gone", "emptied", "same":
        write(f"crawl/{name}/a.txt")
    write("crawl/deleted/b.txt")
    assert len(counted(make("-j2"))) == 6
    assert counted(make()) == []
    for path in "added/deep/b.txt", "new/a.txt", "loose.txt", ".git/a.txt":
        write(f"crawl/{path}")
    write("crawl/changed/a.txt", "one one one\n")
    os.remove("crawl/deleted/b.txt")
    os.remove("crawl/emptied/a.txt")
    shutil.rmtree("crawl/gone")
    log = make("-j2")
    assert counted(log) == [f"crawl/{name}" for name in ("added", "changed", "deleted", "new")]
    assert "corpus/gone has gone" in log and "corpus/emptied has gone" in log
    assert "crawl/loose.txt is in no subfolder" in log
    stores = [path for path in Path("corpus").iterdir() if not path.name.startswith(".")]
    counts = {path.name: tallygram.open(path).count("one") for path in stores}
    assert counts == dict.fromkeys(["deleted", "gone", "emptied", "same", "new"], 1) | {
        "added": 2,
        "changed": 3,
    }


def test_awkward_names():
    names = ["a b: #1 100% $(x) 'q\" `ls`;=\\", "-é*[1]+20\n"]
    for name in names:
        write(f"the crawl's/{name}/a.txt")
    make("-j2", texts="the crawl's")
    assert [tallygram.open(f"corpus/{name}").count("one") for name in names] == [1, 1]
    assert "0 of 2" in make(texts="the crawl's")


def test_a_failed_count_stops_no_other_and_is_tried_again():
    write("crawl/a/a.txt")
    make()
    Path("crawl/a/bad.txt").write_bytes(b"caf\xe9 \xff\n")
    write("crawl/b/a.txt")
    assert counted(make(ok=False)) == ["crawl/a", "crawl/b"]
    assert counted(make(ok=False)) == ["crawl/a"]
    assert tallygram.open("corpus/a").count("one") == tallygram.open("corpus/b").count("one") == 1


def test_options_are_followed_and_a_dry_run_changes_nothing():
    write("crawl/a/a.txt")
    make(store="crawl/stores")
    assert "1 of 1" in make("-n", "COUNT_OPTIONS=--order 2", store="crawl/stores")
    assert make(store="crawl/stores") == "Batches to count: 0 of 1\n"
    make("COUNT_OPTIONS=--order 2", store="crawl/stores")
    assert tallygram.open("crawl/stores/a").order == 2


@pytest.mark.parametrize(
    ("places", "reason"),
    [
        ({"texts": ""}, "as in INPUT=crawl"),
        ({"texts": "missing"}, "must be one folder"),
        ({"texts": "crawl/a"}, "no subfolder with files"),
        ({"store": "crawl"}, "cannot hold INPUT"),
        ({"store": "whole"}, "not a folder for stores"),
        ({"store": "my corpus"}, "make cannot name"),
        ({"store": "a:b"}, "make cannot name"),
    ],
)
def test_refusals(places, reason):
    write("crawl/a/a.txt")
    tallygram.count("crawl", "whole", order=1)
    assert reason in make(ok=False, **places)
    assert not os.path.exists("corpus")
