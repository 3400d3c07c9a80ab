"""The routes that use a model: score, next, fill and generate."""

import re
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Response

from tallygram.api.model import Model
from tallygram.model.query.blanks import listed_candidates
from tallygram.model.query.line_scores import score_columns, warn_if_unknown
from tallygram.service import requests, results
from tallygram.service.bodies import BodyRoute
from tallygram.service.catalog import Catalog, Offer
from tallygram.service.lanes import Errand, Lane
from tallygram.service.limits import LIMITS
from tallygram.service.replies import results_reply, rows_to_fetch, within_limit
from tallygram.text.strings import Strings
from tallygram.text.token_stream import sequences_of
from tallygram.text.vocabulary import EOS

# Scoring this much on a mapped model takes less time than handing it to a thread.
_FEW_TEXTS, _FEW_CHARACTERS = 16, 4_000
# Between slices, a job can be cancelled.
_SLICE_TEXTS = 1_000
_CHOICE = set(requests.ModelChoice.model_fields)


def add_model_routes(router: APIRouter, catalog: Catalog, timeout: float) -> None:
    # Reading a large store must not hold up the models that answer at once.
    lanes = {True: Lane("models", timeout), False: Lane("store-models", timeout)}

    def lane_of(offer: Offer) -> Lane:
        return lanes[offer.model.predictor.is_instant]

    async def score(body: requests.Score) -> Response:
        """The log10 probability of each text, with its numbers of tokens and unknown tokens."""
        offer = catalog.offer(body.model, body.smoothing, body.order)
        is_small = len(body.texts) <= _FEW_TEXTS and sum(map(len, body.texts)) <= _FEW_CHARACTERS
        if (
            offer.model.predictor.is_instant
            and is_small
            and not (body.words or body.split or body.context)
        ):
            scores = (offer.model.token_scores(text, body.bos, body.eos) for text in body.texts)
            rows = [{"log10": sum(s, 0.0), "tokens": len(s), "oov": sum(u)} for s, _, u in scores]
            return _scores_reply(offer.model, rows)
        return await lane_of(offer).run(lambda job: _scores(offer.model, body, job))

    async def generate(body: requests.Generate) -> Response:
        """Continue a prompt with sampled text, one result for each sentence."""
        offer = catalog.offer(body.model, body.smoothing, body.order)
        options = body.model_dump(exclude=_CHOICE)
        options["prompt"] = body.prompt.replace("\n", " ")  # line breaks part the sentences below
        text = await lane_of(offer).run(lambda _: offer.model.generate(**options, separator="\n"))
        return results_reply([{"text": line} for line in text.split("\n")])

    BodyRoute.add(router, "/api/score", score, results.Scores)
    BodyRoute.add(router, "/api/generate", generate, results.Sentences)

    @router.get("/api/next", response_model=results.Suggestions)
    async def next_words(query: Annotated[requests.Next, Query()]) -> Response:
        """The likeliest tokens after a context."""
        offer = catalog.offer(query.model, query.smoothing, query.order)
        return await lane_of(offer).run(lambda _: _suggestions(offer.model, query))

    @router.get("/api/fill", response_model=results.Fillings)
    async def fill(query: Annotated[requests.Fill, Query()]) -> Response:
        """The words for a text's blank, by the probability of the whole."""
        offer = catalog.offer(query.model, query.smoothing, query.order)
        return await lane_of(offer).run(lambda _: _fillings(offer.model, query))


def _scores(model: Model, body: requests.Score, job: Errand) -> Response:
    if not body.split:
        return _scores_reply(model, _sequence_rows(model, body.texts, body.context, body, job))
    rows = []
    for text in body.texts:
        job.check()
        sequences = sequences_of(text, model.tokenizer)
        counted = [one for one in sequences if one.strip() or model.tokenizer.keeps_blank_lines]
        going_on = 1 if body.context else 0  # the later sequences start afresh
        parts = _sequence_rows(model, counted[:going_on], body.context, body, job)
        parts += _sequence_rows(model, counted[going_on:], "", body, job)
        row = {name: sum(part[name] for part in parts) for name in ("log10", "tokens", "oov")}
        words = [word for part in parts for word in part.get("words", [])]
        sentences = [{name: part[name] for name in row} for part in parts]
        rows.append(row | {"words": words, "sentences": sentences} if body.words else row)
    return _scores_reply(model, rows)


def _sequence_rows(
    model: Model, texts: list[str], context: str, body: requests.Score, job: Errand
) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    for start in range(0, len(texts), _SLICE_TEXTS):
        job.check()
        lines = Strings.of(texts[start : start + _SLICE_TEXTS])
        columns = score_columns(model.predictor, lines, body.bos, body.eos, context)
        rows += [
            {"log10": log10, "tokens": count, "oov": oov}
            for log10, count, oov in zip(*columns, strict=True)
        ]
    if body.words:
        for row, text in zip(rows, texts, strict=True):
            job.check()
            row["words"] = model.explain(text, body.bos, body.eos, context)
    return rows


def _scores_reply(model: Model, rows: list[dict[str, Any]]) -> Response:
    warn_if_unknown(
        model.tokenizer, sum(row["oov"] for row in rows), sum(row["tokens"] for row in rows)
    )
    return results_reply(rows)


def _suggestions(model: Model, query: requests.Next) -> Response:
    context, bos = query.context, query.bos
    if query.run_on and _ends_sentence(model, context, bos):
        context, bos = "", True
    rows, continuation = [], model.tokenizer.continuation
    found = model.next_words(context, rows_to_fetch(query.top), bos, query.starts_with)
    for word, probability in within_limit(found):
        append = "" if word == EOS else continuation(query.context, word)
        if word == '"' and context.strip() and append[0] == " " and _closes(model, context, bos):
            append = append[1:].replace("“", "”")
        space = " " * continuation(query.context + append, "a").startswith(" ")
        rows.append(
            {"word": word, "probability": probability, "append": append, "space_after": space}
        )
    return results_reply(rows)


def _closes(model: Model, context: str, bos: bool) -> bool:
    """The text may have begun inside a quotation. What the model expects after the mark tells."""
    marked = context.rstrip() + '"'
    if re.search('["“”‘]', context) or not (following := model.next_words(marked, 1, bos)):
        return False
    if (word := following[0][0]) == EOS:
        return True
    # What follows any comma and mark says nothing about these.
    is_telling = model.full_scores(f"{marked} {word}", bos, eos=False)[-1].matched > 3
    return is_telling and word.islower() and not model.tokenizer.lowercase


def _fillings(model: Model, query: requests.Fill) -> Response:
    listed = [each for given in query.candidates for each in listed_candidates(given)]
    if len(listed) > LIMITS.results:
        raise HTTPException(422, f"up to {LIMITS.results:,} candidates can be ranked at once")
    options = query.model_dump(include={"starts_with", "words_only", "bos", "eos"})
    found = model.fill(query.text, rows_to_fetch(query.top), candidates=listed or None, **options)
    return results_reply([row._asdict() for row in within_limit(found)])


def _ends_sentence(model: Model, text: str, bos: bool) -> bool:
    """The model must expect it too: one of whole paragraphs knows itself what follows a stop."""
    texts = Strings.of([text, f"{text} A"])
    _, without, both = model.tokenizer.sequences(texts, "sentences").bounds
    return both > 2 * without and EOS in dict(model.next_words(text, 2, bos))
