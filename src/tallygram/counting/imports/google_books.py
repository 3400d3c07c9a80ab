"""Imports Google Books shards, from files or a download, and records which a store holds."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tallygram.counting.destination import Destination
from tallygram.counting.imports.chunks import Importing
from tallygram.counting.imports.pipeline import ImportJob
from tallygram.counting.imports.selection import Selection
from tallygram.counting.jobs import digest
from tallygram.counting.pipeline import Survey
from tallygram.errors import TallygramError, check_range, note
from tallygram.execution.budget import format_size
from tallygram.execution.resources import Resources
from tallygram.files.paths import absolute, display_name, is_remote
from tallygram.formats.counts.lines import V1, YEARS
from tallygram.formats.google import catalogue
from tallygram.formats.google.files import (
    RELEASES,
    GoogleFile,
    GoogleReader,
    check_one_set,
    identify,
    read_totals,
)
from tallygram.options import ShardOptions
from tallygram.store.commit import check_destination
from tallygram.store.tables import Tables
from tallygram.text.inputs.sources import Source, walk
from tallygram.text.inputs.word_lists import read_word_list
from tallygram.text.inputs.years import parse_years
from tallygram.text.tokenizers import google
from tallygram.text.tokenizers.tokenizer import Tokenizer

# Bytes for each byte of gzip, with the years and without; docs/google-books.md has the method.
_STORE_SHARE = {True: 1.3, False: 0.4}
_SCRATCH_SHARE = {True: 6.0, False: 1.6}
_NEW_RECORD: dict[str, Any] = {
    "release": None,
    "corpus": None,
    "shards": {},
    "expected": {},
    "totals": [],
    "options": {
        "years": [0, YEARS - 1],
        "keep_years": True,
        "keep_tags": False,
        "lowercase": False,
        "words_only": False,
        "min_count": 1,
    },
}


class Estimate(NamedTuple):
    """In bytes, but for `shards`."""

    shards: int
    download: int
    store: int
    scratch: int
    free: int

    def __str__(self) -> str:
        download, store, scratch, free = map(format_size, self[1:])
        return (
            f"{self.shards:,} shards, {download} to download. At most about {store} for the store "
            f"and {scratch} of scratch space; {free} of disk is free."
        )


def import_shards(destination: Destination, paths: list[str], given: ShardOptions) -> None:
    """With no `paths` it downloads them."""
    tokenizer, vocabulary = given.get("tokenizer"), given.get("vocabulary")
    folder, resources, old = destination.folder, destination.resources, destination.old
    record = _record_of(old[0]) if old else _NEW_RECORD
    options = _options(given, record["options"], bool(old))
    stored = old[0].manifest.tokenizer if old else None
    for_queries = stored or Tokenizer.named(tokenizer or "google", "lines", options["lowercase"])
    listed = None if vocabulary is None else read_word_list(vocabulary, for_queries)
    listed_digest = listed and digest(sorted(set(listed.tolist())))
    if old and listed_digest != record["vocabulary"]:
        raise TallygramError("appending needs the same --vocabulary as the first import had")
    if not paths:
        if not destination.was_interrupted:
            check_destination(folder, destination.force)
        place = given.get("base_url", catalogue.BASE_URL), given.get("corpus", "eng")
        named = catalogue.release_named(given.get("release", 2020))
        files = catalogue.list_files(*place, named, _orders(given.get("orders", "1")))
    else:
        files = [identify(found) for path in paths for found in walk([path])]
    shards, record = _new_shards(files, record, folder)
    period = options["years"]
    totals = {file.order for file in files if not file.key}
    lines = (line for file in files if not file.key for line in read_totals(file))
    year_totals = [line for line in lines if period[0] <= line[1] <= period[1]]
    year_totals = sorted(year_totals + [line for line in record["totals"] if line[0] not in totals])
    if old and not shards and year_totals == record["totals"]:
        destination.leave("shard")
        return
    if not paths:
        _agree(_estimate(shards, options["keep_years"], folder, resources), given.get("confirm"))
    record |= {"options": options, "vocabulary": listed_digest, "totals": year_totals}
    shape, keep_tags, words_only = (
        RELEASES[record["release"]],
        options["keep_tags"],
        options["words_only"],
    )
    selection = Selection(google.MARKERS, shape != V1, keep_tags, for_queries, words_only, listed)
    reader = GoogleReader(Tokenizer("whitespace"))
    importing = Importing(reader, selection, shape, tuple(period), options["keep_years"])
    survey = Survey.of(shard.source for shard in shards)
    job = ImportJob(importing, for_queries, options["min_count"], survey, old, record)
    destination.write(job)


def _record_of(tables: Tables) -> dict[str, Any]:
    if tables.manifest.google is None:
        raise TallygramError(f"{display_name(tables.folder)} does not hold Google Books counts")
    return tables.manifest.google


def _options(given: Mapping[str, Any], stored: dict[str, Any], is_append: bool) -> dict[str, Any]:
    options = stored | {name: given[name] for name in stored if given.get(name) is not None}
    if given.get("years") is not None:
        options["years"] = list(parse_years(given["years"]))
    options["min_count"] = check_range("min-count", options["min_count"], 1)
    if options["keep_tags"] and not options["keep_years"]:
        raise TallygramError("tagged rows serve only trends, so --keep-tags needs the years")
    for name in options if is_append else ():
        if options[name] != stored[name]:
            raise TallygramError(
                f"the store was imported with {name} = {stored[name]}; "
                "leave the option out to append"
            )
    if is_append and options["lowercase"] and options["min_count"] > 1:
        raise TallygramError(
            "the store is cut after folding case, so a word's other spellings in new shards "
            "could not be added exactly; import all the shards together"
        )
    return options


def _new_shards(
    files: list[GoogleFile], record: dict[str, Any], folder: str
) -> tuple[list[GoogleFile], dict[str, Any]]:
    """The shards that the store lacks, and its record with them added."""
    held = [
        GoogleFile(Source(folder, 0), record["release"], record["corpus"], int(order), "held", of)
        for order, of in ((order, record["expected"].get(order)) for order in record["shards"])
    ]
    check_one_set(held + files)
    shards = {order: list(keys) for order, keys in record["shards"].items()}
    known = {(int(order), key) for order, keys in shards.items() for key in keys}
    new = [file for file in files if file.key and (file.order, file.key) not in known]
    if skipped := sum(bool(file.key) for file in files) - len(new):
        note(f"Skipping {skipped:,} shards that are already in the store.")
    for file in new:
        shards.setdefault(str(file.order), []).append(file.key)
    return new, record | {
        "release": (held + files)[0].release,
        "corpus": next((file.corpus for file in held + files if file.corpus), None),
        "shards": shards,
        "expected": record["expected"] | {str(file.order): file.of for file in files if file.of},
    }


def _orders(orders: str | Sequence[int]) -> list[int]:
    text = orders if isinstance(orders, str) else ",".join(map(str, orders))
    try:
        ranges = [parse_years(part) for part in text.split(",")]
    except TallygramError:
        raise TallygramError(
            f"cannot read {text!r} as orders; write them like 1-3 or 1,2"
        ) from None
    chosen = sorted({order for first, last in ranges for order in range(first, last + 1)})
    for order in chosen:
        check_range("an order", order, 1, 5)
    return chosen


def _estimate(shards: list[GoogleFile], dated: bool, folder: str, resources: Resources) -> Estimate:
    size = sum(shard.source.size or 0 for shard in shards)
    places = [absolute(resources.temp)] if resources.temp else []
    places += [] if is_remote(folder) else [os.path.dirname(folder)]
    free = min(shutil.disk_usage(place).free for place in filter(os.path.isdir, places or ["."]))
    return Estimate(
        len(shards), size, int(size * _STORE_SHARE[dated]), int(size * _SCRATCH_SHARE[dated]), free
    )


def _agree(estimate: Estimate, confirm: Callable[[Estimate], bool] | None) -> None:
    if confirm is None and estimate.store + estimate.scratch > estimate.free:
        raise TallygramError(
            f"{estimate} Choose fewer --orders, or --no-years, --years or --vocabulary"
        )
    if confirm is not None and not confirm(estimate):
        raise TallygramError("nothing was downloaded")
