import os

# Before numba is imported: in tests, a kernel that reads out of bounds raises an error.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")

import pytest
from hypothesis import HealthCheck, settings

import tallygram
from support import TOY, as_text, zipf_sentences

settings.register_profile(
    "quick",
    max_examples=int(os.getenv("TALLYGRAM_EXAMPLES", "30")),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def toy_store(tmp_path_factory):
    return tallygram.count_texts([TOY], tmp_path_factory.mktemp("toy") / "counts", order=3)


@pytest.fixture(scope="session")
def toy_model(toy_store, tmp_path_factory):
    return toy_store.build(tmp_path_factory.mktemp("toy") / "toy.tgm")


@pytest.fixture(scope="session")
def zipf_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zipf") / "counts"
    text = as_text(zipf_sentences(0, 4000, 2000))
    return tallygram.count_texts([text], folder, order=4, tokenizer="whitespace")
