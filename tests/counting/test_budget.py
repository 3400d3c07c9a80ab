from pathlib import Path

import pytest

from support import module
from tallygram import TallygramError
from tallygram.execution import budget


@pytest.fixture
def limit(monkeypatch):
    Path("own").write_text("0::/")
    monkeypatch.setattr(budget, "_CGROUP_ROOT", Path())
    monkeypatch.setattr(budget, "_OWN_CGROUPS", Path("own"))
    monkeypatch.setattr(budget, "_cgroup_values", budget._cgroup_values.__wrapped__)
    return Path("memory.max")


def test_memory_is_a_share_of_the_machine(limit):
    total = module("psutil").virtual_memory().total
    assert budget.Budget.of().memory == pytest.approx(total / 2, rel=0.01)
    assert budget.Budget.of("80%").memory == pytest.approx(total * 0.8, rel=0.01)


def test_a_percentage_is_of_a_container_that_is_smaller(limit):
    limit.write_text(str(1000 << 20))
    assert budget.Budget.of("80 %").memory == 800 << 20
    with pytest.raises(TallygramError, match="not 25%, which is 250M here"):
        budget.Budget.of("25%")


@pytest.mark.parametrize("size", ["101%", "%", "80%B", "2G%"])
def test_a_percentage_that_means_nothing_is_refused(size):
    with pytest.raises(TallygramError, match="cannot read"):
        budget.Budget.of(size)


def test_sizes_mean_the_same_for_memory_as_for_files():
    sizes = [budget.Budget.of(size).memory for size in ("512MB", "512M", "1GiB", "1.5 gb")]
    assert sizes == [512_000_000, 512 << 20, 1 << 30, 1_500_000_000]
    with pytest.raises(TallygramError, match="at least 512M"):
        budget.Budget.of("511MB")
