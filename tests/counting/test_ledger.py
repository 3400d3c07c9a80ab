import os
from contextlib import suppress
from pathlib import Path
from unittest import mock

import pytest

import tallygram
from tallygram.counting import pipeline
from tallygram.errors import collecting_warnings


def while_counting(action):
    plan_runs = pipeline.plan_runs
    return mock.patch.object(pipeline, "plan_runs", lambda *given: (action(), plan_runs(*given))[1])


def test_a_file_that_grows_during_a_count_is_not_recorded_as_counted():
    Path("log.txt").write_text("one\n")
    with (
        while_counting(lambda: Path("log.txt").write_text("one\ntwo\n")),
        pytest.raises(tallygram.TallygramError, match=r"log\.txt changed while"),
    ):
        tallygram.count("log.txt", "store")
    assert tallygram.count("log.txt", "store", append=True).count("two") == 1


def test_a_file_that_arrives_during_a_count_is_left_for_append():
    os.mkdir("in")
    Path("in/a.txt").write_text("one\n")
    with while_counting(lambda: Path("in/b.txt").write_text("two\n")):
        assert tallygram.count("in", "store").count("two") == 0
    assert tallygram.count("in", "store", append=True).count_batch(["one", "two"]).tolist() == [
        1,
        1,
    ]


def test_append_dates_text_as_the_store_was_dated():
    os.mkdir("in")
    for year in 1815, 1847, 1891:
        Path(f"in/{year}.txt").write_text("one\n")
        store = tallygram.count("in", "s", append=True, year_pattern=r"\d+" * (year == 1815))
    assert store.info()["years"] == [1815, 1891]


def test_a_folder_does_not_count_the_outputs_written_into_it():
    os.mkdir("in")
    Path("in/a.txt").write_text("one two\n")
    for _ in range(2):
        model = tallygram.train("in", "in/m.arpa", force=True)
        assert model.info()["vocabulary"] == 5
    tallygram.filter(model, "in", "in/kept")
    assert tallygram.count("in").totals.words == 2
    assert tallygram.count("in/kept").count("one two") == 1


def write_files(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("spam\n")


def appended(inputs, **options):
    with collecting_warnings() as messages:
        tallygram.count(inputs, "store", append=True, **options)
    return messages


@pytest.mark.parametrize(
    ("inputs", "gone"),
    [
        ("in", "in/a.txt, in/b.md, in/sub/c.txt are"),
        ("./in/sub/", "in/sub/c.txt is"),
        ("in/*.txt", "in/a.txt is"),
        ("in/**/*.txt", "in/a.txt, in/sub/c.txt are"),
        ("i?/s*", "in/sub/c.txt is"),
        (["in/sub", "in/new.txt"], "in/sub/c.txt is"),
        ("in/kept.txt", None),
        ("i", None),
        ("elsewhere", None),
    ],
)
def test_append_names_the_counted_files_that_its_input_has_lost(inputs, gone):
    write_files(*(lost := ["in/a.txt", "in/b.md", "in/sub/c.txt"]), "in/kept.txt", "in/sub/d.txt")
    tallygram.count("in", "store", order=1)
    for path in lost:
        os.remove(path)
    write_files("in/new.txt", "i/new.txt", "elsewhere/new.txt")
    messages = appended(inputs)
    assert [each.partition(" gone from")[0] for each in messages] == ([gone] if gone else [])
    assert tallygram.open("store").count("spam") >= 5


def test_append_warns_though_it_has_nothing_to_add():
    write_files(*(f"in/{number}.txt" for number in range(6)))
    tallygram.count("in", "store", order=1)
    for number in range(5):
        os.remove(f"in/{number}.txt")
    (message,) = appended("in")
    assert "in/2.txt and 2 more are gone from the input, but stay counted in store" in message


def test_a_file_that_is_only_passed_over_is_not_gone():
    write_files("in/a.txt", "in/b.txt", "in/.hidden.txt")
    with suppress(OSError, UnicodeError):  # not every file system allows it
        write_files("in/\udcff.txt")
    tallygram.count(["in", "in/.hidden.txt"], "store", order=1)
    assert appended("in", exclude="b.txt") == []


def test_append_names_a_file_that_is_gone_from_a_bucket(bucket):
    for name in "in/a.txt", "in/b.txt", "inner/c.txt":
        bucket.put_object(Key=name, Body=b"spam\n")
    tallygram.count("s3://corpus/in", "store", order=1)
    bucket.Object("in/a.txt").delete()
    assert appended("s3://corpus/inner") == []
    for inputs in "s3://corpus/in/", "s3://corpus/in/*.txt":
        assert appended(inputs)[0].startswith("s3://corpus/in/a.txt is gone")
