"""`info`, `verify` and `export`: what to do with a path, whatever it holds."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Unpack

from tallygram.api.model import Model
from tallygram.api.models import load
from tallygram.errors import TallygramError
from tallygram.execution.budget import Budget, worker_count
from tallygram.files.paths import absolute
from tallygram.kinds import Kind, kind_of
from tallygram.model.query.compiled import CompiledModel
from tallygram.options import PathLike, Writing

if TYPE_CHECKING:
    from tallygram.api.index import Index
    from tallygram.api.store import Store
    from tallygram.store.tables import Tables


def opened(path: PathLike) -> "Model | Store | Index":
    if (kind := kind_of(absolute(path))) is Kind.INDEX:
        from tallygram.api.index import Index

        return Index(path)
    if kind.opens_as_store:
        from tallygram.api.store import Store

        return Store(path)
    return load(path)


def info(path: PathLike) -> dict[str, Any]:
    """What a store or a model holds."""
    return opened(path).info()


def verify(path: PathLike, workers: int | None = None) -> None:
    """Read all of a store or a model file, and raise an error that names any damaged file."""
    from tallygram.api.index import Index

    full = absolute(path)
    if (kind := kind_of(full)) is Kind.INDEX:
        Index(full).verify()
    elif kind.opens_as_store:
        from tallygram.api.store_handle import StoreHandle

        StoreHandle(full).on_latest(lambda current: _verify_each(current.tables.stores, workers))
    elif kind is Kind.KENLM:
        from tallygram.formats.kenlm.verification import verify_binary

        verify_binary(full, Budget.of(None, workers))
    elif isinstance(predictor := load(full).predictor, CompiledModel):
        predictor.file.mapped.check_content(afresh=True)


def _verify_each(stores: Iterable["Tables"], workers: int | None) -> None:
    from tallygram.api.index import Index
    from tallygram.model.from_store.prepared_finder import verify_prepared
    from tallygram.store.verification import verify_store

    for tables in stores:
        verify_store(tables, worker_count(workers))
        verify_prepared(tables)
        if tables.has_index:
            Index(tables.index_folder).verify()


def export(
    source: "Model | Store | PathLike", output: PathLike, **writing: Unpack[Writing]
) -> None:
    """A model becomes ARPA text, and a store `ngram TAB count` lines, or ARPA if so named.

    An output named .binary, .bin or .klm is a KenLM binary; `quantize` and `trie` choose its kind.
    Any other is compressed if its name ends in .gz, .bz2, .xz or .zst. "-" is standard output.
    A dated store exported to a name with no ending becomes a folder in Google's 2020 layout.
    """
    from tallygram.formats.model_endings import KENLM, named_format, names_model

    is_packed = writing.get("quantize") is not None or writing.get("trie")
    if is_packed and named_format(os.fspath(output)) != KENLM:
        raise TallygramError("export takes --quantize and --trie for an output named .binary")
    if isinstance(found := source, str | os.PathLike):
        names_model(os.fspath(output), writing.get("force", False))  # before a slow opening
        found = opened(found)  # type: ignore[assignment]
    if not hasattr(found, "export"):
        raise TallygramError("only a model or a store can be exported")
    found.export(output, **writing)
