"""Jobs that are killed, stopped, starved of disk or run twice."""

import os
import random
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

import reference
import tallygram
from support import COMMAND, ROOT, as_text, rows_of, run, shrunk, zipf_sentences
from tallygram.files.outputs import sole_writer

OLD, NEW = zipf_sentences(1, 60, 30), zipf_sentences(2, 200, 30)
SIZES = {"chunk": 1, "run": 250, "fan_in": 4, "partition": 60_000}
# Dies as it is about to make its nth change to the disk; with n = 0, prints how many it made.
DOOMED = f"""
import itertools, os, sys, tallygram
from support import shrunk
steps = itertools.count(1)
def watch(event, arguments):
    changes = event in ("os.rename", "os.remove", "os.rmdir") or (
        event == "open" and arguments[1] in ("a", "w+"))
    if changes and os.getcwd() in str(arguments[0]) and next(steps) == int(sys.argv[1]):
        os.kill(os.getpid(), 9)
sys.addaudithook(watch)
with shrunk(**{SIZES}):
    tallygram.count("new.txt", "counts", append=True)
print(next(steps))
"""


def start_afresh():
    Path("new.txt").write_text(as_text(NEW))
    tallygram.count_texts([as_text(OLD)], "counts", order=3, force=True)


def die_at(step):
    environment = os.environ | {"PYTHONPATH": f"{ROOT}/tests{os.pathsep}{ROOT}/src"}
    command = [sys.executable, "-c", DOOMED, str(step)]
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, timeout=300)


def test_a_job_killed_at_any_point_carries_on_to_the_same_rows():
    before, after = reference.count(OLD, 3), reference.count(OLD + NEW, 3)
    start_afresh()
    steps = int(die_at(0).stdout)
    assert steps > 100
    # The last steps swap the folders, so each of those is tried.
    for step in [*random.Random(0).sample(range(1, steps - 9), 12), *range(steps - 9, steps)]:
        start_afresh()
        assert die_at(step).returncode == -signal.SIGKILL
        assert rows_of(tallygram.open("counts")) in (before, after)
        with shrunk(**SIZES):
            tallygram.count("new.txt", "counts", append=True, workers=1 + step % 3)
        assert rows_of("counts") == after
        tallygram.verify("counts")
        assert sorted(os.listdir()) == ["counts", "new.txt"]


def test_finished_tasks_are_not_done_again_unless_the_input_changed(monkeypatch):
    from tallygram.counting import pipeline

    chunks, tokenise = [], pipeline.tokenise_chunk
    monkeypatch.setattr(pipeline, "tokenise_chunk", lambda *a: chunks.append(a[2]) or tokenise(*a))
    for sentences in NEW, NEW[1:]:
        start_afresh()
        assert die_at(70).returncode == -signal.SIGKILL
        chunks.clear()
        if sentences != NEW:
            Path("new.txt").write_text(as_text(sentences))
        with shrunk(**SIZES):
            tallygram.count("new.txt", "counts", append=True)
        assert rows_of("counts") == reference.count(OLD + sentences, 3)
        assert ("chunk-0" in chunks) == (sentences != NEW)


@pytest.mark.parametrize("command", ["count", "train"])
def test_a_full_disk_is_reported_and_the_rerun_finishes(command):
    import resource

    sentences = zipf_sentences(3, 20_000, 3000)
    Path("a.txt").write_text(as_text(sentences))
    expected = tallygram.train("a.txt", order=3).info()["ngrams"][1:]
    arguments = command, "a.txt", "-o", "out", "--order", 3

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    assert "free some disk space" in run(*arguments, ok=False, preexec_fn=limit).stderr
    assert not os.path.exists("out")
    assert "Carrying on" in run(*arguments).stderr
    assert tallygram.info("out")["ngrams"][1:] == expected
    assert sorted(os.listdir()) == ["a.txt", "out"]


def test_ctrl_c_stops_a_job_that_would_never_end():
    command = [*COMMAND, "count", "-", "-o", "counts"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A shell starts a background job, as this test may be, with the signal ignored.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, preexec_fn=heed, **pipes) as process:
        while not os.path.exists(".counts.tallygram-job/journal"):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert b"Stopped" in process.stderr.read()
    assert not os.path.exists("counts")


def test_a_second_writer_is_refused():
    Path("a.txt").write_text("a b")
    with sole_writer(os.path.abspath("counts")):
        assert "another job is writing" in run("count", "a.txt", "-o", "counts", ok=False).stderr


def test_an_open_store_follows_an_append():
    store = tallygram.count_texts(["a b"], "counts")
    model = store.model("mle")
    assert (store.count("a c"), store.lookup("a *")) == (0, [("a b", 1)])
    tallygram.count_texts(["a c"], "counts", append=True)
    assert (store.count("a c"), store.lookup("a *")) == (1, [("a b", 1), ("a c", 1)])
    assert model.next_words("a") == [("b", 0.5), ("c", 0.5)]


def test_append_skips_counted_files_and_refuses_changed_ones():
    os.mkdir("in")
    Path("in/a.txt").write_text("one")
    tallygram.count("in", "counts")
    Path("in/b.txt").write_text("two")
    os.utime("in/a.txt", (0, 0))
    for _ in range(2):
        assert tallygram.count("in", "counts", append=True).totals.words == 2
    Path("in/a.txt").write_text("six")
    with pytest.raises(tallygram.TallygramError, match=r"a\.txt has changed"):
        tallygram.count("in", "counts", append=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"min_count": 2}, "is cut"), ({"lowercase": True}, "different tokenizer")],
)
def test_stores_that_cannot_be_added(options, message):
    odd = tallygram.count_texts(["a a"], **options)
    with pytest.raises(tallygram.TallygramError, match=message):
        tallygram.merge([tallygram.count_texts(["b"]), odd])
    with pytest.raises(tallygram.TallygramError, match=message):
        tallygram.count_texts(["b"], odd.path, append=True, lowercase=False)


def test_only_a_store_is_replaced_and_only_by_force():
    os.mkdir("mine")
    Path("mine/thesis.txt").write_text("precious")
    tallygram.count_texts(["a"], "counts")
    for output, force, message in ("mine", True, "not a store"), ("counts", False, "--force"):
        with pytest.raises(tallygram.TallygramError, match=message):
            tallygram.count_texts(["b"], output, force=force)
    with pytest.raises(tallygram.TallygramError, match="not a model"):
        tallygram.build("counts", "mine/thesis.txt", force=True)
    assert Path("mine/thesis.txt").read_text() == "precious"
