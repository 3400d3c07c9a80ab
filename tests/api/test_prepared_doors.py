"""Every command, call and route that look-ups can answer uses a store's prepared file."""

import json
import pickle
from pathlib import Path

import pytest

import tallygram
from support import TOY, run

DIRECT = "--smoothing=stupid-backoff"


@pytest.mark.parametrize(
    "command",
    [
        ["score", "STORE", "a.txt", DIRECT, "--context=Let"],
        ["perplexity", "STORE", "a.txt", DIRECT],
        ["surprisal", "STORE", "a.txt", DIRECT],
        ["next", "STORE", "Let", "--smoothing=mle"],
        ["fill", "STORE", "Let * go", DIRECT],
        ["generate", "STORE", "Let", "--temperature=0", DIRECT],
        ["filter", "STORE", "a.jsonl", "-o", "-", DIRECT],
        ["lookup", "STORE", "* it go"],
    ],
    ids=lambda command: command[0],
)
def test_commands(toy_store, only_prepared, command):
    Path("a.txt").write_text(TOY)
    Path("a.jsonl").write_text(json.dumps({"text": "Let it go"}) + "\n")
    found, expected = (
        run(*(path if word == "STORE" else word for word in command)).stdout
        for path in (only_prepared, toy_store.path)
    )
    # A compiled model rounds to 32 bits at other steps.
    assert [word[:5] for word in found.split()] == [word[:5] for word in expected.split()] != []


def test_calls(toy_store, only_prepared):
    def answers(model):
        return (
            model.score("Let it go"),
            model.next_words("Let"),
            model.generate(seed=1),
            model.fill("Let *"),
        )

    loaded = tallygram.load(only_prepared, smoothing="stupid-backoff")
    for model in loaded, pickle.loads(pickle.dumps(loaded)), tallygram.open(only_prepared).model():
        assert answers(model) == answers(toy_store.model())
    store = tallygram.open(only_prepared)
    assert (store.count("Let it"), store.lookup("* it")) == (3, [("Let it", 3), ("Make it", 2)])
    with pytest.raises(tallygram.TallygramError, match="parquet is damaged"):
        store.build()
