"""Finds a table's columns by the names that users give them, whatever its format.

A field within an object or a struct is named like article.body. A key spelled so comes first.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tallygram.errors import TallygramError
from tallygram.files.paths import display_name
from tallygram.libraries import pa
from tallygram.text.inputs.utf8 import Origin


class Records(NamedTuple):
    """Arrow arrays, one for each column asked for."""

    columns: list[Any]
    origin: Origin


class SparseField(str):
    """The name of a field that any number of JSON records may lack."""


def find_columns(wanted: Sequence[str], found: Sequence[str], name: str) -> list[str]:
    """Each wanted name as the file spells it."""
    spelled = [match_column(column, found) for column in wanted]
    if None in spelled:
        place = spelled.index(None)
        option = "--year-column" if place else "--text-column"
        option = "--by or --metadata-columns" if isinstance(wanted[place], SparseField) else option
        raise TallygramError(
            f"{display_name(name)} has no column {wanted[place]!r}; its columns "
            f"are {', '.join(repr(column[:40]) for column in found[:30]) or 'none'}. "
            f"Name one with {option}"
        )
    return [column for column in spelled if column is not None]


def match_column(wanted: str, found: Sequence[str]) -> str | None:
    alike = [column for column in found if column.strip().casefold() == wanted.casefold()]
    return wanted if wanted in found else alike[0] if len(alike) == 1 else None


def field_names(schema: Any) -> list[str]:
    """The names of an Arrow schema's columns, and of the fields within them."""
    names = [each.name for each in schema]
    for each in schema:
        if pa.types.is_struct(each.type):
            names += [f"{each.name}.{name}" for name in field_names(each.type)]
    return list(dict.fromkeys(names))


def field(batch: Any, name: str) -> Any:
    """The column of a record batch that has one of its `field_names`."""
    return next(fields_named(batch.schema, batch.columns, name))


def fields_named(fields: Any, columns: list[Any], name: str) -> Iterator[Any]:
    pairs = list(zip(fields, columns, strict=True))
    yield from (column for each, column in pairs if each.name == name)
    for each, column in pairs:
        if pa.types.is_struct(each.type) and name.startswith(each.name + "."):
            yield from fields_named(each.type, column.flatten(), name[len(each.name) + 1 :])
