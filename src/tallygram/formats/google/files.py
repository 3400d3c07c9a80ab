"""What the names of Google Books' files say, and what its totals files hold."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from tallygram.errors import TallygramError
from tallygram.files.paths import display_name
from tallygram.formats.counts.lines import V1, V2, V3, YEARS, CountsLines
from tallygram.store.rows import MAX_ORDER
from tallygram.text.inputs.sources import Source
from tallygram.text.inputs.utf8 import read_text

RELEASES = {"20090715": V1, "20120701": V2, "20200217": V3}
_OLDER = re.compile(
    r"googlebooks-(?P<corpus>[\w-]+?)(?:-all)?-(?:(?P<order>\d)gram-(?P<release>\d{8})-(?P<key>\w+)"
    r"|totalcounts-(?P<totals_release>\d{8}))(?:\.csv|\.txt)?(?:\.zip|\.gz)?"
)
_NEWEST = re.compile(
    r"(?:(?P<order>\d+)-(?P<key>\d{5})-of-(?P<of>\d{5})|totalcounts[-_](?P<totals>\d+))"
    r"(?:\.txt)?(?:\.gz)?"
)
_CORPUS = re.compile(r"eng(-us|-gb|-fiction)?|chi[-_]sim|fre|ger|heb|ita|rus|spa")


class GoogleFile(NamedTuple):
    source: Source
    release: str
    corpus: str | None  # None if a 2020 file is not in a folder that says
    order: int
    key: str | None  # None for totals
    of: int | None = None  # how many shards its order has, if known


def identify(source: Source) -> GoogleFile:
    *folders, name = f"//{source.path}".replace(os.sep, "/").split("/")
    if (older := _OLDER.fullmatch(name)) and (
        older["release"] or older["totals_release"]
    ) in RELEASES:
        release = older["release"] or older["totals_release"]
        return GoogleFile(source, release, older["corpus"], int(older["order"] or 1), older["key"])
    newest = _NEWEST.fullmatch(name)
    if newest and 1 <= (order := int(newest["order"] or newest["totals"])) <= MAX_ORDER:
        is_named = folders[-2] in RELEASES or _CORPUS.fullmatch(folders[-1])
        of = int(newest["of"]) if newest["of"] else None
        return GoogleFile(
            source, "20200217", folders[-1] if is_named else None, order, newest["key"], of
        )
    raise TallygramError(
        f"{display_name(source.path)} is not named as Google names its files, such as "
        "1-00000-of-00024.gz or googlebooks-eng-all-1gram-20120701-a.gz; keep the names as "
        "downloaded, or use `import counts` for a table of n-grams and counts"
    )


def check_one_set(files: Iterable[GoogleFile]) -> None:
    """Rows of two releases or corpora, or of one shard twice, must not be added up."""
    seen: dict[object, tuple[object, str]] = {}
    for file in files:
        name = display_name(file.source.path)
        facts = [
            ("release", file.release, "are of different releases"),
            ("corpus", file.corpus, "are of different corpora"),
            (
                ("of", file.order),
                file.of,
                "are of different corpora, to judge by their numbers of shards",
            ),
        ]
        for fact, value, fault in facts:
            if value is not None and seen.setdefault(fact, (value, name))[0] != value:
                raise TallygramError(
                    f"{seen[fact][1]} and {name} {fault}; import each into its own store"
                )
        if (shard := (file.order, file.key)) in seen:
            what = "shard" if file.key else "totals"
            raise TallygramError(f"{seen[shard][1]} and {name} are the same {what}, given twice")
        seen[shard] = None, name


def read_totals(file: GoogleFile) -> list[list[int]]:
    """Lines of order, year, count and volumes."""
    text, lines = read_text(file.source.path), {}
    is_v1 = RELEASES[file.release] == V1
    for number, record in enumerate(text.splitlines() if is_v1 else text.split()):
        match = re.fullmatch(r"(\d+)[\t,](\d{1,18})[\t,]\d+[\t,](\d{1,18})", record.strip())
        if match and int(match[1][:9]) < YEARS and int(match[1]) not in lines:
            lines[int(match[1])] = [file.order, *map(int, match.groups())]
        elif record.strip() and not (is_v1 and number == 0):
            raise TallygramError(
                f"{display_name(file.source.path)} is cut off or damaged: {record[:60]!r} is not a "
                "new year with its count, pages and volumes; download it again"
            )
    if not lines:
        raise TallygramError(f"{display_name(file.source.path)} has no totals; download it again")
    return sorted(lines.values())


@dataclass(frozen=True)
class GoogleReader(CountsLines):
    def orders(self, name: str) -> range:
        order = identify(Source(re.sub(r"(?<=\.csv\.zip).+", "", name), None)).order
        return range(order, order + 1)

    def format(self, name: str) -> str:
        """The .csv inside a 2009 shard has tabs and no header, like all the rest."""
        return "zip" if name.endswith(".zip") else "text"
