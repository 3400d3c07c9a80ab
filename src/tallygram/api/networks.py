"""`train`: from text to a network's file."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import fields
from typing import Any

import numpy as np

from tallygram.api.model import Model
from tallygram.api.models import load
from tallygram.arrays import F32
from tallygram.elman import corpus, optimiser
from tallygram.elman.file import Network, write_network
from tallygram.elman.network import Weights
from tallygram.elman.predictor import ElmanModel
from tallygram.errors import TallygramError, check_range, import_extra, note
from tallygram.files.outputs import check_new_file, new_file
from tallygram.files.paths import COMPRESSED_SUFFIXES, absolute
from tallygram.formats.model_endings import ARPA, KENLM, named_format
from tallygram.kinds import Kind, kind_of
from tallygram.options import PathLike, Reading, Tokenizing, only
from tallygram.text.inputs.reader import Reader
from tallygram.text.inputs.sources import as_paths
from tallygram.text.inputs.word_lists import read_word_list
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.tokenizer import Tokenizer
from tallygram.text.vocabulary import MISSING, Vocabulary

MOST_WORDS = 200_000


def train(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    validation: PathLike | Iterable[PathLike] | None = None,
    vocabulary_size: int = 10_000,
    vocabulary: PathLike | Iterable[str] | None = None,
    vectors: PathLike | None = None,
    skip_markers: bool = False,
    force: bool = False,
    progress: bool = False,
    **options: Any,
) -> Model:
    """Train an Elman network. Without `output` it stays in memory.

    The other options are `dimensions`, `hidden`, `epochs`, `learning_rate`, `dropout` and `seed`,
    and those with which `count` reads and tokenises files.
    """
    reading, tokenizing = only(Reading, options), only(Tokenizing, options)
    options = {name: options[name] for name in options.keys() - {*reading, *tokenizing}}
    _refuse_foreign(options)
    check_range("vocabulary-size", vocabulary_size, 1, MOST_WORDS)
    start = None if vectors is None else _read_vectors(vectors, options.get("dimensions"))
    settings = optimiser.Hyperparameters(
        **options | ({"dimensions": start[1].shape[1]} if start else {})
    )
    reader = Reader.of(Tokenizer.named(**tokenizing), **reading)
    allowed = None if vocabulary is None else read_word_list(vocabulary, reader.tokenizer)
    path = None if output is None else absolute(output)
    if path is not None:
        if named_format(path) in (ARPA, KENLM) or path.lower().endswith(COMPRESSED_SUFFIXES):
            raise TallygramError("a network has no ARPA, KenLM or compressed form; name it .tgm")
        check_new_file(path, force, "a network", lambda path: kind_of(path) is Kind.NETWORK)
    for package in "jax", "optax", "safetensors":
        import_extra(package, "neural")

    text = corpus.read_corpus(reader, as_paths(inputs), skip_markers)
    tokenizer = reader.tokenizer.expecting(text.is_prose)
    if validation is None:
        text, held_out = corpus.hold_out(text)
    else:
        held_out = corpus.read_corpus(reader, as_paths(validation), skip_markers)
    words = corpus.choose_vocabulary(text, vocabulary_size, allowed)
    stream = text.stream(words)
    # <unk> may never occur, and must still be possible.
    counts = np.maximum(np.bincount(stream, minlength=len(words.words)), 1.0)
    weights = optimiser.initial_weights(counts, settings)
    if start is not None:
        _start_from(weights, words, *start)

    # Opened first, so that an output that cannot be written does not cost a whole training.
    with nullcontext() if path is None else new_file(path) as file:
        weights, perplexities = optimiser.fit(
            weights, counts, stream, held_out.stream(words), settings, progress
        )
        facts = {
            "tokens": len(stream) - 1,
            "best_epoch": int(np.argmin(perplexities)) + 1,
            "validation_perplexities": perplexities,
        }
        network = Network(weights, words, tokenizer, facts)
        if file is not None:
            write_network(file, network)
    return Model(ElmanModel(network)) if path is None else load(path)


def _refuse_foreign(options: dict[str, Any]) -> None:
    hints = {
        "min_count": "; --vocabulary-size leaves out rare words",
        "workers": "; JAX uses every core that the process may run on",
    }
    for name in sorted(
        options.keys() - {field.name for field in fields(optimiser.Hyperparameters)}
    ):
        flag = "no-" * (options[name] is False) + name.replace("_", "-")
        raise TallygramError(f"--{flag} does not apply to a network{hints.get(name, '')}")


def _read_vectors(path: PathLike, dimensions: int | None) -> tuple[Strings, F32]:
    from tallygram import vectors

    loaded = vectors.load(path)
    if dimensions not in (None, width := loaded.matrix.shape[1]):
        raise TallygramError(f"the vectors have {width} dimensions; leave out --dimensions")
    return Strings.of(loaded.words), loaded.matrix


def _start_from(weights: Weights, vocabulary: Vocabulary, words: Strings, matrix: F32) -> None:
    """Copy in the vectors, at the scale of the random rows that they replace."""
    ids = vocabulary.find(words)
    rows = matrix[ids != MISSING]
    if not rows.any():
        raise TallygramError(
            "none of the network's words has a vector; use the same tokenizer and case for both"
        )
    weights.embeddings[ids[ids != MISSING]] = rows * (
        np.sqrt(np.mean(weights.embeddings**2) / np.mean(rows**2))
    )
    note(f"{len(rows):,} of {len(vocabulary.words):,} words start from the given vectors.")
