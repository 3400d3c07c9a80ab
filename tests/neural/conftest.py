import random

import pytest

import tallygram
from support import as_text, module


def agreeing(seed, count):
    """The last word is decided by the first, from further back than a trigram sees."""
    generator = random.Random(seed)
    return [
        [first, *generator.choices("abc", k=generator.randint(1, 2)), "then", last]
        for first, last in generator.choices([("if", "fi"), ("do", "od")], k=count)
    ]


@pytest.fixture(scope="session")
def texts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agreeing")
    for seed, (name, count) in enumerate([("training", 800), ("tuning", 60), ("test", 60)]):
        (folder / name).write_text(as_text(agreeing(seed, count)), "utf-8")
    return folder


@pytest.fixture(scope="session")
def network(texts):
    for package in "jax", "optax", "safetensors":
        module(package)
    options = {"dimensions": 12, "hidden": 24, "learning_rate": 0.01, "dropout": 0.05}
    return tallygram.train(texts / "training", texts / "network", model="elman", **options)


@pytest.fixture(scope="session")
def trigrams(texts):
    return tallygram.train(texts / "training", texts / "trigrams", order=3)
