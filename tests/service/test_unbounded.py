"""An index and a network are served like any other model."""

import pytest

import tallygram
from tallygram.service import sources
from tallygram.service.catalog import Catalog


@pytest.mark.parametrize(("place", "options"), [(0, {}), (0, {"smoothing": "mle"}), (1, {})])
def test_answers_are_those_of_the_python_api(unbounded_service, unbounded, place, options):
    model = tallygram.load(unbounded[place], **options)
    choice = {"model": unbounded[place].name, **options}
    (scored,) = unbounded_service.post("/api/score", texts=["Let it go"], **choice)["results"]
    assert scored["log10"] == pytest.approx(model.score("Let it go"), abs=1e-5)
    rows = unbounded_service.get("/api/next", context="Let", **choice)["results"]
    assert {r["word"]: r["probability"] for r in rows} == pytest.approx(
        dict(model.next_words("Let"))
    )
    written = unbounded_service.post("/api/generate", prompt="Let", seed=1, max_tokens=9, **choice)
    assert written["results"] == [{"text": model.generate("Let", seed=1, max_tokens=9)}]


def test_a_store_beside_them_still_offers_kneser_ney(stores, unbounded, tmp_path):
    catalog = Catalog(sources.prepare([stores["toy"].path, *unbounded], str(tmp_path), True))
    assert [offer.name for offer in catalog.offers] == [
        "toy:kneser-ney",
        "toy.index",
        "toy.index:mle",
        "toy.elman",
        "toy:stupid-backoff",
        "toy:mle",
    ]
