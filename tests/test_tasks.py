from tallygram.errors import collecting_warnings, warn
from tallygram.execution.tasks import parallel_each, read_ahead


def test_warnings_on_other_threads_reach_whoever_collects_them():
    with collecting_warnings() as messages:
        parallel_each(warn, ["one", "two", "three"], workers=2)
        list(read_ahead(map(warn, ["ahead"])))
    assert sorted(messages) == ["ahead", "one", "three", "two"]
