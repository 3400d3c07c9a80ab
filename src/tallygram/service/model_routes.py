"""The routes that use a model: score, next and generate."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from tallygram.api.model import Model
from tallygram.model.evaluation import sequence_sums
from tallygram.service import requests, results
from tallygram.service.bodies import BodyRoute
from tallygram.service.catalog import Catalog
from tallygram.service.lanes import Job, Lane
from tallygram.service.replies import json_reply
from tallygram.service.spelling import additions
from tallygram.text.strings import Strings

# Scoring this much on a mapped model takes less time than handing it to a thread.
_FEW_TEXTS, _FEW_CHARACTERS = 16, 4_000
# Between slices, a job can be cancelled.
_SLICE_TEXTS = 1_000
_CHOICE = set(requests.ModelChoice.model_fields)


def add_model_routes(router: APIRouter, catalog: Catalog, timeout: float) -> None:
    # By whether the model is mapped: reading a large store must not hold up those that are.
    lanes = {True: Lane("models", timeout), False: Lane("store-models", timeout)}

    async def score(body: requests.Score) -> Response:
        """The log10 probability of each text, with its numbers of tokens and unknown tokens."""
        offer = catalog.offer(body.model, body.smoothing, body.order)
        is_small = len(body.texts) <= _FEW_TEXTS and sum(map(len, body.texts)) <= _FEW_CHARACTERS
        if offer.is_mapped and is_small and not body.words:
            scores = (offer.model.token_scores(text, body.bos, body.eos) for text in body.texts)
            rows = [{"log10": sum(s, 0.0), "tokens": len(s), "oov": sum(u)} for s, _, u in scores]
            return json_reply({"results": rows})
        return await lanes[offer.is_mapped].run(lambda job: _scores(offer.model, body, job))

    async def generate(body: requests.Generate) -> Response:
        """Continue a prompt with sampled text, one result for each sentence."""
        offer = catalog.offer(body.model, body.smoothing, body.order)
        options = body.model_dump(exclude=_CHOICE)
        options["prompt"] = body.prompt.replace("\n", " ")  # line breaks part the sentences below
        text = await lanes[offer.is_mapped].run(
            lambda _: offer.model.generate(**options, separator="\n")
        )
        return json_reply({"results": [{"text": line} for line in text.split("\n")]})

    BodyRoute.add(router, "/api/score", score, results.Scores)
    BodyRoute.add(router, "/api/generate", generate, results.Sentences)

    @router.get("/api/next", response_model=results.Suggestions)
    async def next_words(query: Annotated[requests.Next, Query()]) -> Response:
        """The likeliest tokens after a context."""
        offer = catalog.offer(query.model, query.smoothing, query.order)
        return await lanes[offer.is_mapped].run(lambda _: _suggestions(offer.model, query))


def _scores(model: Model, body: requests.Score, job: Job) -> Response:
    predictor, rows = model.predictor, list[dict[str, Any]]()
    for start in range(0, len(body.texts), _SLICE_TEXTS):
        job.check()
        tokens = model.tokenizer.tokenize_each(Strings.of(body.texts[start : start + _SLICE_TEXTS]))
        scores = predictor.score(tokens, body.bos, body.eos)
        sums = sequence_sums(scores, body.bos and predictor.uses_bos)
        columns = zip(sums.log10.tolist(), sums.tokens.tolist(), sums.oov.tolist(), strict=True)
        rows += [{"log10": log10, "tokens": count, "oov": oov} for log10, count, oov in columns]
    if body.words:
        for row, text in zip(rows, body.texts, strict=True):
            job.check()
            row["words"] = model.explain(text, body.bos, body.eos)
    return json_reply({"results": rows})


def _suggestions(model: Model, query: requests.Next) -> Response:
    ranked = model.next_words(**query.model_dump(exclude=_CHOICE))
    texts = additions(model.tokenizer, query.context, [word for word, _ in ranked])
    rows = [
        {"word": word, "probability": probability, "append": text}
        for (word, probability), text in zip(ranked, texts, strict=True)
    ]
    return json_reply({"results": rows})
