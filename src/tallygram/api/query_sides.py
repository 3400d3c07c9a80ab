"""Takes the choice of batches out of a named query's parameters.

The query then runs on just those, as if they were all of the store.
"""

from typing import Any

from tallygram.api.generation import Generation
from tallygram.errors import TallygramError
from tallygram.store.batches import Batches
from tallygram.store.queries import Query


def sides_of(
    query: Query, given: dict[str, Any], ours: Generation, theirs: Generation | None
) -> tuple[Generation, Generation | None, dict[str, Any]]:
    """The store to query, any reference, and the parameters that are left."""
    selections = {parameter.name for parameter in query.parameters if parameter.kind == "selection"}
    given, whole, has_against = dict(given), ours, given.get("against") not in (None, "all", "")

    def chosen(store: Generation, name: str) -> Generation:
        if name not in selections or given.get(name) in (None, "all", ""):
            return store
        narrowed, rest = store.chosen(given[name])
        given[name] = rest or "all"
        return narrowed

    ours = chosen(chosen(ours, "where"), "target")
    if (against := chosen(theirs or whole, "against")) is not whole or theirs:
        return ours, against, given
    if has_against and (ours is not whole or given["against"] == "all"):
        return ours, whole, given
    if ours is whole or "target" not in selections:
        return ours, None, given
    if given.get("target") != "all":
        raise TallygramError("a target that is part of some batches needs --param against=... too")
    assert isinstance(whole.tables, Batches) and isinstance(ours.tables, Batches)
    others = [name for name in whole.tables.names if name not in ours.tables.members]
    return ours, Generation(whole.tables.only(others), whole), given
