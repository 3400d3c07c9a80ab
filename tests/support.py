"""Helpers that many tests share."""

import logging
import os
import random
import shutil
import subprocess
import sys
import threading
import warnings
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile
from unittest import mock

import pyarrow.parquet as pq
import pytest
from hypothesis import strategies as st

from tallygram import cli

ROOT = Path(__file__).parents[1]
CASES = Path(__file__).with_name("cases")
SHARED = Path(os.getenv("TALLYGRAM_TEST_DATA", ROOT.parent / "shared"))
COMMAND = [sys.executable, "-m", "tallygram"]
TOY = (
    "Make things well\nMake it work\nMake it go\nLet it work\nLet me go\nLet me see\n"
    "Make things work\nMake things work\nLet it go\nLet it go\n"
)

tokens = st.sampled_from(
    ["a", "a", "a", "b", "b", "c", "ab", "é", "!", "<unk>", "a\x01", "long" * 3]
)
corpora = st.lists(st.lists(tokens, max_size=9), min_size=1, max_size=25).filter(any)


def need(is_there, what):
    """Skip without it, except in CI, where nothing may be skipped."""
    if not is_there:
        (pytest.fail if os.getenv("CI") else pytest.skip)(f"needs {what}")


def shared(name):
    need((SHARED / name).exists(), f"the test data {name}")
    return SHARED / name


def module(name):
    try:
        return import_module(name)
    except ImportError:
        need(False, f"the {name} package")


def program(name):
    """One of KenLM's, from KENLM_BIN or the PATH."""
    path = shutil.which(name, path=os.getenv("KENLM_BIN"))
    need(path, f"KenLM's {name}")
    return path


def run(*arguments, stdin="", ok=True, alone=False, **options):
    """A command, in this process unless it needs one of its own, which takes half a second."""
    data, arguments = stdin.encode() if isinstance(stdin, str) else stdin, [*map(str, arguments)]
    if alone or options:
        command = [*COMMAND, *arguments]
        result = subprocess.run(command, input=data, capture_output=True, timeout=300, **options)
    else:
        result = _run_here(arguments, data)
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert "Traceback" not in result.stderr, result.stderr
    assert (result.returncode == 0) == ok, result.stderr
    return result


def _run_here(arguments, data):
    logger, (reading, writing) = logging.getLogger("tallygram"), os.pipe()

    def feed():
        with suppress(BrokenPipeError), open(writing, "wb") as pipe:
            pipe.write(data)

    threading.Thread(target=feed).start()
    with TemporaryFile() as output, TemporaryFile() as errors:
        with warnings.catch_warnings(), ExitStack() as stack:
            stack.enter_context(mock.patch.multiple(logger, handlers=[], propagate=True))
            stack.callback(logger.setLevel, logger.level)
            stack.callback(os.close, reading)
            streams = {"stdin": reading, "stdout": output.fileno(), "stderr": errors.fileno()}
            for number, (name, descriptor) in enumerate(streams.items()):
                stack.callback(os.close, saved := os.dup(number))
                stack.callback(os.dup2, saved, number)
                os.dup2(descriptor, number)
                text = stack.enter_context(
                    open(number, "rww"[number], -1, "utf-8", "backslashreplace", closefd=False)
                )
                stack.enter_context(mock.patch.object(sys, name, text))
            try:
                status = cli.run(arguments)
            except SystemExit as leaving:
                status = leaving.code
        output.seek(0)
        errors.seek(0)
        return subprocess.CompletedProcess(arguments, status, output.read(), errors.read())


def as_text(sentences):
    return "".join(" ".join(sentence) + "\n" for sentence in sentences)


def zipf_sentences(seed, count, words=300):
    generator = random.Random(seed)
    vocabulary, weights = [f"w{n}" for n in range(words)], [1 / n for n in range(1, words + 1)]
    return [
        generator.choices(vocabulary, weights, k=generator.randint(1, 12)) for _ in range(count)
    ]


def rows_of(store, table="ngrams"):
    """Every row, read by plain pyarrow. Also checks that they are sorted and distinct."""
    rows = {}
    for folder in Path(getattr(store, "path", store)).glob(f"{table}[0-9]*"):
        columns = [pq.read_table(path).to_pylist() for path in sorted(folder.glob("*.parquet"))]
        values = [tuple(row.values()) for file in columns for row in file]
        size = 1 if table == "ngrams" else 2
        keys = [row[:-size] for row in values]
        assert keys == sorted(set(keys))
        rows |= {row[:-size]: row[-1] if size == 1 else row[-size:] for row in values}
    return rows


@contextmanager
def shrunk(**sizes):
    """Shrinks the sizes at which work is divided, so that small input takes the large paths."""
    places = {
        "passage": "text.inputs.utf8.BLOCK_BYTES",
        "window": "text.inputs.cuts.WINDOW",
        "section": "text.inputs.sections.SECTION_BYTES",
        "chunk": "counting.chunk_plan.LEAST_CHUNK_BYTES",
        "file_bytes": "counting.chunk_plan._FILE_BYTES",
        "run": "counting.chunks.MOST_TOKENS",
        "fan_in": "counting.aggregation.FAN_IN",
        "partition": "counting.aggregation._BEST_RANGE_WEIGHT",
        "group": "store.writer.GROUP_ROWS",
        "dictionary": "store.writer.DICTIONARY_BYTES",
        "block": "columns.blocks.BLOCK_ROWS",
        "window_share": "columns.blocks.WINDOW_SHARE",
        "pool_share": "columns.blocks.POOL_SHARE",
    }
    if sizes.keys() & {"chunk", "run"}:  # prose is divided only between its sections
        window = sizes.setdefault("window", 64)
        sizes.setdefault("section", 8 * window)
    with ExitStack() as stack:
        for name, size in sizes.items():
            stack.enter_context(mock.patch(f"tallygram.{places[name]}", size))
        yield


@st.composite
def arpa_tables(draw, closed):
    """{n-gram: (log10, back-off)} with arbitrary numbers. If `closed`, no row lacks a part."""
    order, words = draw(st.integers(2, 4)), st.sampled_from(["a", "b", "c", "<unk>"])
    ngrams = {(word,) for word in ("<s>", "</s>", "<unk>", "a", "b", "c")}
    for length in range(2, order + 1):
        first, last = words | st.just("<s>"), words | st.just("</s>")
        ngrams |= draw(st.sets(st.tuples(first, *[words] * (length - 2), last), min_size=1))
    if closed:
        ngrams = {g[a:b] for g in ngrams for a in range(len(g)) for b in range(a + 1, len(g) + 1)}
    values, backoffs = st.integers(-40, -1), st.sampled_from([0, 0, -0.5, -1.25, 0.25])
    return {g: (draw(values) / 8, draw(backoffs) if len(g) < order else 0) for g in sorted(ngrams)}


def as_arpa(rows, generator):
    """With each order's rows shuffled."""
    order, header, body = max(map(len, rows)), "\\data\\\n", ""
    for length in range(1, order + 1):
        lines = [
            f"{log10}\t{' '.join(ngram)}" + f"\t{backoff}" * (length < order) + "\n"
            for ngram, (log10, backoff) in rows.items()
            if len(ngram) == length
        ]
        generator.shuffle(lines)
        header += f"ngram {length}={len(lines)}\n"
        body += f"\n\\{length}-grams:\n{''.join(lines)}"
    return f"{header}{body}\n\\end\\\n"


def oldest_python():
    """An environment with the oldest supported dependencies and pyctcdecode, but not KenLM."""
    need(os.getenv("TALLYGRAM_OLDEST_PYTHON"), "TALLYGRAM_OLDEST_PYTHON")
    return os.environ["TALLYGRAM_OLDEST_PYTHON"]
