"""The route that gives a pattern's lines in context, from a store's index of its text."""

import os
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Response

from tallygram.api.generation import Generation
from tallygram.service import requests, results
from tallygram.service.catalog import Catalog
from tallygram.service.groups import refuse_paths
from tallygram.service.lanes import Errand, Lane
from tallygram.service.limits import LIMITS
from tallygram.service.replies import csv_reply, results_reply, warn_of_limit
from tallygram.store.parts import DOCUMENTS
from tallygram.store.tables import Tables


def add_concordance_routes(router: APIRouter, catalog: Catalog, timeout: float) -> None:
    lane = Lane("lines", timeout)

    @router.get("/api/concordance", response_model=results.Occurrences)
    async def concordance(query: Annotated[requests.Concordance, Query()]) -> Response:
        """A pattern's occurrences as they were written: a random few, or with sort the first."""
        store = catalog.store(query.store)
        refuse_paths(query.where)
        options = query.model_dump(exclude={"q", "top", "store", "format"})

        def find(current: Generation, job: Errand) -> Response:
            if not (tables := current.tables).has_index:
                raise HTTPException(400, "these counts were kept without their text")
            if query.where is not None and tables.manifest.scheme != DOCUMENTS:
                raise HTTPException(400, "where needs counts by document, which these are not")
            top = query.top or LIMITS.results
            found = current.concordance(query.q, top, **options, check=job.check).listed()
            if not (query.top or query.sample) and found.total > top:
                warn_of_limit()
            lines = _without_folders(found, tables)
            if query.format == "csv":
                return csv_reply(list(results.Occurrence.model_fields), lines, "concordance")
            return results_reply([line._asdict() for line in lines], total=found.total)

        return await lane.run(lambda job: store.on_latest(partial(find, job=job)))


def _without_folders(found: Any, tables: Tables) -> list[Any]:
    """A source opens with the folders above what was counted, which may be someone's home."""
    if tables.manifest.scheme != DOCUMENTS:
        return [line._replace(source=os.path.basename(line.source)) for line in found]
    names = tables.parts(["name"])["name"]
    return [
        line._replace(source=names[document].as_py().removesuffix(f":{line.record}"))
        for line, document in zip(found, found.documents, strict=True)
    ]
