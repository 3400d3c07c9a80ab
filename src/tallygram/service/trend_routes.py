"""Trends, in the JSON form of Google's Ngram Viewer, under our parameter names and under its."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response

from tallygram.service import requests, results
from tallygram.service.catalog import Catalog
from tallygram.service.lanes import Lane
from tallygram.service.limits import LIMITS
from tallygram.service.replies import json_reply
from tallygram.text.dating import parse_years


def add_trend_routes(router: APIRouter, catalog: Catalog, timeout: float) -> None:
    lane = Lane("trends", timeout)

    @router.get("/api/trend", response_model=list[results.Series])
    async def trend(query: Annotated[requests.Trend, Query()]) -> Response:
        """Frequencies by year. The header X-Years gives the first year and the last."""
        store, options = catalog.dated_store(query.store), query.model_dump(exclude={"q", "store"})
        if query.years:
            first, last = parse_years(query.years)
            if last - first >= LIMITS.trend_years:
                raise HTTPException(422, f"a trend may span {LIMITS.trend_years:,} years")
        found = await lane.run(lambda job: store.trend(query.q, **options, cursor_hook=job.watch))
        # The Viewer's form has no place for these.
        headers = {
            "X-Years": f"{found.years[0]}-{found.years[-1]}",
            "X-Is-Frequency": str(found.is_frequency).lower(),
        }
        return json_reply(found.viewer_json(), headers=headers)

    @router.get("/ngrams/json", response_model=list[results.Series])
    async def viewer_trend(query: Annotated[requests.ViewerTrend, Query()]) -> Response:
        """The same as /api/trend, for clients written against Google's Ngram Viewer."""
        name = query.corpus if query.corpus in catalog.stores else None
        first, last = catalog.dated_store(name).info()["years"] or (0, 0)
        first = first if query.year_start is None else query.year_start
        last = last if query.year_end is None else query.year_end
        return await trend(
            requests.Trend(
                store=name,
                q=query.content,
                years=f"{first}-{last}",
                smoothing=query.smoothing,
                ignore_case=query.case_insensitive,
            )
        )
