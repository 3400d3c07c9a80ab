"""The peer for service.py: a plain FastAPI app around KenLM's module, with the same replies.

It takes the quick choices open to such an app: no hop to a thread, one pass over each sentence,
and no check of its own replies.
"""

import os

import kenlm
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from pydantic import BaseModel

app = FastAPI()
model = kenlm.Model(os.environ["KENLM_MODEL"])


class Texts(BaseModel):
    texts: list[str]


@app.post("/api/score")
async def score(body: Texts) -> JSONResponse:
    results = []
    for text in body.texts:
        log10, _, unknown = zip(*model.full_scores(text), strict=True)
        results.append({"log10": sum(log10), "tokens": len(log10), "oov": sum(unknown)})
    return JSONResponse({"results": results})


@app.get("/healthz")
async def health() -> dict[str, str]:
    return {"status": "ok"}
