"""`info`, `verify` and `export`: what to do with a path, whatever it holds."""

import os
from typing import TYPE_CHECKING, Any, Unpack

from tallygram.api.model import Model
from tallygram.api.models import Writing, load
from tallygram.errors import TallygramError
from tallygram.kinds import Kind, kind_of
from tallygram.model.query.compiled import CompiledModel
from tallygram.providers import PROVIDERS
from tallygram.runtime.budget import Budget, worker_count
from tallygram.runtime.files import PathLike, absolute

if TYPE_CHECKING:
    from tallygram.api.store import Store


def opened(path: PathLike) -> "Model | Store":
    if (kind := kind_of(absolute(path))).name in PROVIDERS:
        return PROVIDERS[kind.name]().open(path)
    if kind.opens_as_store:
        from tallygram.api.store import Store

        return Store(path)
    return load(path)


def info(path: PathLike) -> dict[str, Any]:
    """What a store or a model holds."""
    return opened(path).info()


def verify(path: PathLike, workers: int | None = None) -> None:
    """Read all of a store or a model file, and raise an error that names any damaged file."""
    full = absolute(path)
    if (kind := kind_of(full)).name in PROVIDERS:
        PROVIDERS[kind.name]().verify(full)
    elif kind.opens_as_store:
        from tallygram.model.prepared.finder import verify_prepared
        from tallygram.store.tables import Tables
        from tallygram.store.verification import verify_store

        verify_store(tables := Tables.open(full), worker_count(workers))
        verify_prepared(tables)
        if os.path.isdir(tables.index_folder):
            PROVIDERS["INDEX"]().verify(tables.index_folder)
    elif kind is Kind.KENLM:
        from tallygram.formats.kenlm.verification import verify_binary

        verify_binary(full, Budget.of(None, workers))
    elif isinstance(predictor := load(full).predictor, CompiledModel):
        predictor.file.mapped.check_content(afresh=True)


def export(
    source: "Model | Store | PathLike",
    output: PathLike,
    *,
    quantize: int | None = None,
    **writing: Unpack[Writing],
) -> None:
    """A model becomes ARPA text, and a store `ngram TAB count` lines, or ARPA if so named.

    An output named .binary, .bin or .klm is a KenLM binary; `quantize` and `trie` choose its kind.
    Any other is compressed if its name ends in .gz, .bz2, .xz or .zst. "-" is standard output.
    A dated store exported to a name with no ending becomes a folder in Google's 2020 layout.
    """
    from tallygram.formats.model_endings import KENLM, named_format, names_model

    if (quantize is not None or writing.get("trie")) and named_format(os.fspath(output)) != KENLM:
        raise TallygramError("export takes --quantize and --trie for an output named .binary")
    if isinstance(source, str | os.PathLike):
        names_model(os.fspath(output), writing.get("force", False))  # before a slow opening
        source = opened(source)
    if not hasattr(source, "export"):
        raise TallygramError("only a model or a store can be exported")
    source.export(output, quantize=quantize, **writing)
