"""Finds which files of a Google Books corpus a server has, and how large they are."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import count, product
from string import ascii_lowercase, digits

from tallygram.errors import TallygramError, warn
from tallygram.execution.tasks import parallel_map
from tallygram.files.paths import open_raw
from tallygram.formats.counts.lines import V1, V3
from tallygram.formats.google.files import RELEASES, GoogleFile, identify
from tallygram.text.inputs.sources import Source

BASE_URL = "https://storage.googleapis.com/books/ngrams/books"
_ENGLISH_2020_SHARDS = {1: 24, 2: 589, 3: 6881, 4: 6668, 5: 19423}
_TAG_KEYS = [
    f"_{tag}_" for tag in ("ADJ", "ADP", "ADV", "CONJ", "DET", "NOUN", "NUM", "PRON", "PRT", "VERB")
]
_CONNECTIONS = 8
_V1_BATCH = 25
_Existing = Callable[[Iterable[str]], list[GoogleFile]]


def release_named(name: str | int) -> str:
    aliases = {"1": "2009", "2": "2012", "3": "2020", "2019": "2020"}
    start = aliases.get(str(name).lower().removeprefix("v"), str(name))
    for release in RELEASES:
        if start in (release, release[:4]):
            return release
    raise TallygramError(f"unknown release {name!r}; choose from 2009, 2012, 2020")


def list_files(base_url: str, corpus: str, release: str, orders: Iterable[int]) -> list[GoogleFile]:
    if not re.fullmatch(r"[A-Za-z0-9_-]+", corpus) or not re.match(r"https?://\S+$", base_url):
        raise TallygramError(
            "give a corpus such as eng or eng-gb, and an http:// or https:// base URL"
        )
    base, shape, files = base_url.rstrip("/"), RELEASES[release], []
    older = f"{base}/googlebooks-{corpus}{'' if corpus.endswith(('-all', '-1M')) else '-all'}"
    is_vague = _is_vague(base)
    existing = partial(_existing, is_vague=is_vague)
    for order in orders:
        if shape == V3:
            shards = _list_newest(f"{base}/{release}/{corpus}", corpus, order, existing)
            files += existing([f"{base}/{release}/{corpus}/totalcounts-{order}"])
        elif shape == V1:
            shards = _list_numbered(f"{older}-{order}gram-{release}", existing)
        else:
            shards = existing(f"{older}-{order}gram-{release}-{key}.gz" for key in _keys(order))
        if not shards:
            raise TallygramError(
                f"{base} has no {order}-gram shards for corpus {corpus}, release {release[:4]}"
            )
        # Only the names of the newest release say how many shards there should be.
        is_unknown = is_vague and shape != V3
        files += [s._replace(of=None if is_unknown else s.of or len(shards)) for s in shards]
    return files + ([] if shape == V3 else existing([f"{older}-totalcounts-{release}.txt"]))


def _is_vague(base: str) -> bool:
    """A bucket that cannot be listed answers 403 both for a missing file and for a refused one."""
    from tallygram.files.downloads import size_of

    try:
        with suppress(FileNotFoundError):
            size_of(f"{base}/no-such-shard.gz")
    except PermissionError:
        return True
    return False


def _existing(urls: Iterable[str], is_vague: bool) -> list[GoogleFile]:
    from tallygram.files.downloads import size_of  # slow to import

    def ask(url: str) -> tuple[str, int | None]:
        with suppress(FileNotFoundError, *[PermissionError] * is_vague):
            return url, size_of(url)
        return url, None

    sized = parallel_map(ask, urls, _CONNECTIONS)
    return [identify(Source(url, size)) for url, size in sized if size is not None]


def _keys(order: int) -> list[str]:
    """Every key that a 2012 shard may have. Some have no file."""
    pairs = ["".join(pair) for pair in product(ascii_lowercase, "_" + ascii_lowercase)]
    letters = [*ascii_lowercase, "pos"] if order == 1 else pairs + _TAG_KEYS
    return [*digits, *letters, "other", "punctuation"]


def _list_numbered(stem: str, existing: _Existing) -> list[GoogleFile]:
    shards: list[GoogleFile] = []
    for start in count(0, _V1_BATCH):
        found = existing(f"{stem}-{number}.csv.zip" for number in range(start, start + _V1_BATCH))
        if not found:
            break
        shards += found
    expected = max((int(shard.key or 0) + 1 for shard in shards), default=0)
    return [shard._replace(of=expected) for shard in shards]


def _list_newest(folder: str, corpus: str, order: int, existing: _Existing) -> list[GoogleFile]:
    """A name holds the number of shards, which Google's page of links or a folder listing gives."""
    total = _ENGLISH_2020_SHARDS.get(order, 0) if corpus == "eng" else 0
    for page in f"{folder}/{corpus}-{order}-ngrams_exports.html", f"{folder}/":
        with suppress(FileNotFoundError, PermissionError), open_raw(page) as file:
            if match := re.search(rb"\b%d-\d{5}-of-(\d{5})\.gz" % order, file.read(1 << 24)):
                total = int(match[1])
                break
    shards = existing(f"{folder}/{order}-{n:05}-of-{total:05}.gz" for n in range(total))
    if shards and len(shards) < total:
        warn(f"the server lacks {total - len(shards):,} of the {total:,} shards of {order}-grams")
    return shards
