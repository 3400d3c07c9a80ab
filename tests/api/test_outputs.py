"""An output takes the format of its name, exposes nothing, and costs the user no file."""

import os
import resource
import stat
import subprocess
from pathlib import Path

import pytest

import tallygram
from support import COMMAND, TOY, module, run
from tallygram import TallygramError, index, vectors
from tallygram.files.paths import open_input
from tallygram.text.inputs.own_outputs import is_own_output

pytestmark = pytest.mark.filterwarnings("ignore::tallygram.TallygramWarning")


@pytest.fixture(autouse=True)
def text(in_empty_folder):
    os.mkdir("in")
    Path("in/a_1900.txt").write_text(TOY)


def dated(output, **options):
    return tallygram.count("in/a_1900.txt", output, order=2, year_pattern=r"_(\d{4})", **options)


FOLDERS = {
    "store": lambda **options: tallygram.count("in", "out", order=2, **options),
    "index": lambda **options: index.build("in", "out", **options),
    "shards": lambda **options: tallygram.export(dated(None), "out", **options),
}


def modes(folder):
    paths = [Path(folder), *Path(folder).rglob("*")]
    return {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in paths}


@pytest.mark.parametrize("kind", FOLDERS)
def test_a_replaced_folder_keeps_its_modes(kind):
    os.mkdir("out", 0o700)
    FOLDERS[kind]()
    assert stat.S_IMODE(os.stat("out").st_mode) == 0o700
    for path in [Path("out"), *Path("out").rglob("*")]:
        path.chmod(0o750 if path.is_dir() else 0o640)
    FOLDERS[kind](force=True)
    assert modes("out") == {(True, 0o750), (False, 0o640)}
    assert sorted(os.listdir()) == ["in", "out"]


def test_a_new_table_is_as_private_as_the_old_ones():
    tallygram.count("in", "out", order=1)
    for path in Path("out").rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)
    tallygram.count("in", "out", order=3, force=True)
    assert modes("out/ngrams3") == {(True, 0o700), (False, 0o600)}


@pytest.mark.parametrize("name", ["m.tgm", "m.arpa"])
def test_work_in_progress_is_private_and_a_replaced_file_keeps_its_mode(name, monkeypatch):
    tallygram.train("in", name, order=2)
    os.chmod(name, 0o640)
    os.mkdir("temp")
    seen, replace = {}, os.replace

    def look(old, new):
        for path in [*Path().glob(".*"), *Path("temp").glob(".*")]:
            if not path.name.endswith("lock"):
                seen[path.name.rpartition("-")[2]] = stat.S_IMODE(path.stat().st_mode)
        replace(old, new)

    monkeypatch.setattr(os, "replace", look)
    tallygram.train("in", name, order=2, force=True, temp="temp")
    tallygram.count("in", "counts", order=2)
    assert seen == {"counts": 0o700, "runs": 0o700, "job": 0o700, "partial": 0o640}
    assert modes(name) == {(False, 0o640)}


@pytest.mark.parametrize(
    ("kind", "mine"),
    [
        ("store", "ngrams1/notes.txt"),
        ("store", "ngrams2/part-mine.parquet"),
        ("store", "years.csv"),
        ("index", "notes.txt"),
        ("shards", "notes.txt"),
    ],
)
def test_a_users_file_in_a_folder_is_never_deleted(kind, mine):
    FOLDERS[kind]()
    Path("out", mine).write_text("precious")
    Path("in/b.txt").write_text("more")
    for option in ["force", "append"] if kind == "store" else ["force"]:
        with pytest.raises(TallygramError, match=r"would delete|will not be replaced"):
            FOLDERS[kind](**{option: True})
    assert Path("out", mine).read_text() == "precious"


def test_outputs_are_told_from_text(toy_model, toy_store):
    Path("in/scores.txt").write_text("the\t4\nof\t3\nand\t2\nto\t1\n")
    Path("in/sums.txt").write_text("1 2\n3 4 5 6\n")
    Path("raw.txt").write_text(TOY)
    tallygram.filter(toy_model, "raw.txt", "in/from-elsewhere.txt")
    texts = set(os.listdir("in"))
    for name in "model", "m.arpa", "m.lm.gz":
        toy_store.build(f"in/{name}")
    tallygram.export(toy_store, "in/counts.txt")
    tallygram.export(dated(None), "in/shards")
    for name in "words.txt", "words.bin":
        vectors.write(f"in/{name}", ["a", "b"], [[0.5, -1.25, 2], [1, 2, 3]])
    tallygram.filter(toy_model, "in/a_1900.txt", "in/scored.txt")
    tallygram.filter(toy_model, ["in/a_1900.txt", "in/sums.txt"], "in/kept")

    def read(folder):
        root = Path(folder).resolve()
        files = filter(Path.is_file, root.rglob("[!.]*"))
        return {path.name for path in files if not is_own_output(str(path), str(root))}

    assert read("in") == {name for name in texts if not name.startswith(".")}
    assert read("in/kept") == {"a_1900.txt", "sums.txt"}
    Path("in/scored.txt").write_text("now the user's own")
    assert "scored.txt" in read("in")


@pytest.mark.parametrize("name", ["m.lm", "m.LM.gz", "m.arpa.xz"])
def test_the_ending_decides_the_format(name, toy_store, toy_model):
    for write in (
        lambda: tallygram.train("in", name, order=2),
        lambda: tallygram.build(toy_store, name),
        lambda: tallygram.export(toy_store, name),
        lambda: tallygram.export(toy_model, name),
        lambda: tallygram.mix([toy_model, toy_model], name),
    ):
        write()
        with open_input(name) as file:
            assert file.readline() == b"\\data\\\n"
        os.unlink(name)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        *[(f"m.{ending}", {}, "--drop-tokenizer") for ending in ("binary", "bin", "klm")],
        ("m.tgm", {"trie": True}, "for a KenLM binary"),
        ("m.bin", {"model": "elman"}, "no ARPA, KenLM"),
        ("m.tgm.gz", {}, "cannot be compressed"),
        ("m.csv", {}, "cannot be written as .csv"),
        ("m.lm", {"smoothing": "mle"}, "no ARPA form"),
        ("-", {"smoothing": "stupid-backoff"}, "no ARPA form"),
        ("m.arpa", {"model": "elman"}, "no ARPA"),
        ("-", {"model": "elman"}, "standard output"),
    ],
)
def test_an_impossible_output_is_refused_before_the_input_is_read(name, options, message):
    with pytest.raises(TallygramError, match=message):
        tallygram.train("missing.txt", name, **options)
    assert os.listdir() == ["in"]


def test_no_command_makes_a_file_named_dash(toy_store, toy_model):
    for write in tallygram.count, index.build:
        with pytest.raises(TallygramError, match="standard output"):
            write("in", "-")
    with pytest.raises(TallygramError, match="tallygram build"):
        tallygram.export(toy_model, "m.tgm")
    assert run("sql", toy_store.path, "SELECT 7 n", "-o", "-").stdout.split() == ["n", "7"]
    assert os.listdir() == ["in"]


def test_train_writes_arpa_to_standard_output_and_takes_lmplzs_lists():
    printed = run("train", "--order", 3, "--prune", 0, 0, 1, "in", "-o", "-").stdout
    tallygram.train("in", "pruned.arpa", order=3, prune=[0, 0, 1])
    tallygram.train("in", "whole.arpa", order=3)
    assert Path("whole.arpa").read_text() != printed == Path("pruned.arpa").read_text()
    os.mkdir("1")
    assert "or a path" in run("train", "--prune", 0, 1, "-o", "m.tgm", ok=False).stderr


def on_a_full_disk(command, room):
    """Files can grow to `room` bytes. A write that crosses the limit is cut short."""
    with open("printed", "wb") as printed:
        return subprocess.run(
            command,
            stdout=printed,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
            timeout=300,
        )


def test_a_short_write_to_standard_output_is_a_failure(toy_model, toy_store):
    toy_model.export("m.arpa")
    script = f"import tallygram; tallygram.export({toy_model.path!r}, '-')"
    assert on_a_full_disk([COMMAND[0], "-c", script], os.path.getsize("m.arpa") - 2).returncode
    done = on_a_full_disk([*COMMAND, "sql", toy_store.path, "SELECT repeat('a', 500)"], 100)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr


@pytest.mark.parametrize("rows", [1, 5000])
def test_a_full_disk_under_excel_gives_one_message_and_leaves_nothing(toy_store, rows):
    module("xlsxwriter")
    query = f"FROM range({rows})"
    done = on_a_full_disk([*COMMAND, "sql", toy_store.path, query, "-o", "x.xlsx"], 2000)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert "free some disk space" in done.stderr
    assert sorted(os.listdir()) == ["in", "printed"]
