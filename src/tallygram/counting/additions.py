"""Text or stores in; out, a store of their sum, if they can be added."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from tallygram.counting.chunks import Counting
from tallygram.counting.destination import Destination
from tallygram.counting.divisions import Dividing, check_alike
from tallygram.counting.ledger import Ledger
from tallygram.counting.pipeline import CountJob, Survey
from tallygram.errors import TallygramError, check_range
from tallygram.runtime.files import absolute, display_name
from tallygram.store.manifest import Division
from tallygram.store.rows import MAX_ORDER
from tallygram.store.tables import Tables
from tallygram.text.inputs.passages import from_texts
from tallygram.text.inputs.reader import Reader
from tallygram.text.inputs.sources import Source
from tallygram.text.tokenizers.tokenizer import Tokenizer

DEFAULT_ORDER = 5


def add_text(
    destination: Destination,
    paths: list[str],
    texts: Iterable[str] | None,
    reader: Reader,
    order: int | None,
    skip_markers: bool,
    min_count: int,
    reuse: bool,
    dividing: Dividing | None = None,
) -> None:
    """Counts the `texts`, or else the files under `paths` that the destination lacks."""
    old = destination.old
    division, sheet = (dividing.division, dividing.sheet) if dividing else (None, None)
    reader = replace(reader, fields=tuple(division.fields if division else ()))
    counting = Counting(reader, _order(order, old), skip_markers, bool(division))
    _check_addable(old, reader.tokenizer, reader.is_dated, division)
    if old and counting.order != old[0].manifest.order:
        raise TallygramError(f"the store has order {old[0].manifest.order}; leave out --order")
    survey = Survey.of(_uncounted(paths, old, reader, absolute(sheet.path) if sheet else ""))
    if sheet:
        sheet.check(source.path for source in survey.walk() if not reader.is_archive(source.path))
    if old and texts is None and not survey.files:
        destination.leave("file")
        return
    passages = None if texts is None else from_texts(texts, reader.tokenizer)
    destination.write(CountJob(counting, min_count, survey, passages, old, dividing), reuse)


def reader_for(
    old: Sequence[Tables], tokenizing: Sequence[Any], reading: dict[str, Any], from_files: bool
) -> Reader:
    """`tokenizing` is the tokenizer, split, lowercase, language and layer. `old` has defaults."""
    is_dated = reading["year_column"] or reading["year_pattern"]
    if is_dated and not from_files:
        raise TallygramError("years come from files, by either --year-column or --year-pattern")
    if not old:
        name, split, lowercase, *others = tokenizing
        return Reader.of(Tokenizer.named(name, split, bool(lowercase), *others), **reading)
    if from_files and not is_dated:
        reading = reading | old[0].manifest.sources.get("dated_by", {})
    return Reader.of(old[0].manifest.tokenizer.changed(*tokenizing), **reading)


def add_stores(
    destination: Destination, paths: list[str], order: int | None, min_count: int
) -> None:
    old = [Tables.open(path) for path in paths]
    division = old[0].manifest.division
    _check_addable(old, old[0].manifest.tokenizer, bool(old[0].manifest.years), division)
    _check_disjoint(old)
    counting = Counting(Reader(old[0].manifest.tokenizer), _order(order, old), False)
    dividing = Dividing(division) if division else None
    destination.write(CountJob(counting, min_count, Survey.of(()), None, old, dividing))


def _order(order: int | None, stores: Sequence[Tables]) -> int:
    orders = sorted({tables.manifest.order for tables in stores}) or [DEFAULT_ORDER]
    if order is None and len(orders) > 1:
        raise TallygramError(
            f"the stores have orders {orders}; merge them with --order {orders[0]}"
        )
    order = check_range("order", orders[0] if order is None else order, 1, MAX_ORDER)
    for tables in stores:
        tables.check_order(order, f"--order {order}")
    return order


def _check_addable(
    stores: Sequence[Tables], tokenizer: Tokenizer, is_dated: bool, division: Division | None
) -> None:
    check_alike(stores, division, is_dated)
    for tables in stores:
        name, manifest = display_name(tables.folder), tables.manifest
        if not manifest.whole:
            raise TallygramError(
                f"{name} is cut: it lacks its rare n-grams, so sums with it would be too low; "
                "count without --min-count, and cut in the last merge"
            )
        if not division and bool(manifest.years) != is_dated:
            raise TallygramError(
                f"{name} is {'dated' if manifest.years else 'not dated'}, and dated counts cannot "
                "be added to undated ones; give all the text years, or none"
            )
        stored = manifest.tokenizer
        if stored.split != tokenizer.split or not stored.gives_same_tokens(tokenizer):
            raise TallygramError(
                f"{name} has a different tokenizer ({stored}, against {tokenizer}), "
                "so the counts cannot be added; count all the text again with the same settings"
            )


def _check_disjoint(stores: Sequence[Tables]) -> None:
    for (one, ours), (other, theirs) in combinations([(s, Ledger(s)) for s in stores], 2):
        if one.manifest.generation == other.manifest.generation or ours.shares_files_with(theirs):
            raise TallygramError(
                f"{display_name(one.folder)} and {display_name(other.folder)} have counted the "
                "same file, which would then count twice; use count --append, which skips it"
            )


def _uncounted(
    paths: list[str], stores: Sequence[Tables], reader: Reader, sheet: str
) -> Iterator[Source]:
    """A metadata `sheet` may lie among the texts."""
    ledgers = [Ledger(tables) for tables in stores]
    for source in reader.walk(paths):
        if source.path != sheet and not any(ledger.has_counted(source) for ledger in ledgers):
            yield source
