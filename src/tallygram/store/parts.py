"""The ways in which a store may keep its counts apart: by year, by document or by group."""

from typing import NamedTuple


class Scheme(NamedTuple):
    parts: str | None  # what they are called
    table: str  # with the order after it, the table that has a row for each n-gram in each part
    key: str | None = None  # its column for the part's number
    documents: str | None = None  # its column for how many documents have the n-gram, unless one
    # If so, a table named for the parts describes them, and each row also has its n-gram's total.
    is_listed: bool = False

    @property
    def columns(self) -> list[str]:
        return list(filter(None, [self.key, self.documents]))


TOTALS = Scheme(None, "ngrams")
YEARS = Scheme("years", "years", "year", "volumes")
# Google's tagged rows count the same text again, so they have no totals.
TAGGED = YEARS._replace(table="tagged")
DOCUMENTS = Scheme("documents", "by_document", "document", is_listed=True)
GROUPS = Scheme("groups", "by_group", "part", "documents", is_listed=True)
SCHEMES = TOTALS, YEARS, TAGGED, DOCUMENTS, GROUPS
