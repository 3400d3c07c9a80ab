"""The stores and models that one worker serves. Requests choose among them by name only."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import Any, NamedTuple

from fastapi import HTTPException

from tallygram.api.model import Model
from tallygram.api.models import load
from tallygram.api.store import Store
from tallygram.errors import TallygramError
from tallygram.files.paths import display_name
from tallygram.kinds import Kind, kind_of
from tallygram.model.from_store.direct import DirectModel
from tallygram.model.smoothing.registry import METHODS, MLE, described
from tallygram.service.groups import groups_of
from tallygram.service.lanes import Errand
from tallygram.service.messages import for_caller
from tallygram.service.settings import Served


class Offer(NamedTuple):
    name: str
    # What else a request may call it: its store's name, or its file's without the ending.
    alias: str
    model: Model
    warnings: Sequence[str] = ()  # from compiling it


class Catalog:
    def __init__(self, sources: Sequence[Served]) -> None:
        self.stores: dict[str, Store] = {}
        self._sources, offers = sources, []
        for source in sources:
            if kind_of(source.path).opens_as_store:
                store = self.stores[source.name] = Store(source.path)
                offers += _offers_of_store(source, store)
            else:
                offers += _offers_of_model(source)
        # The first is the default, so built models go before look-ups.
        self.offers = sorted(offers, key=lambda o: isinstance(o.model.predictor, DirectModel))

    def store(self, name: str | None) -> Store:
        if not self.stores:
            raise HTTPException(404, "this needs counts, and the service was given no store")
        if name is not None and name not in self.stores:
            raise HTTPException(404, f"no store {name!r}; choose from {', '.join(self.stores)}")
        return self.stores[name or next(iter(self.stores))]

    def dated_store(self, name: str | None) -> Store:
        dated = (name for name, store in self.stores.items() if store.info()["years"])
        return self.store(name or next(dated, None))

    def offer(self, name: str | None, smoothing: str | None, order: int | None = None) -> Offer:
        for offer in self.offers:
            is_named = name in (None, offer.name, offer.alias)
            if is_named and smoothing in (None, offer.model.smoothing):
                if order is None:
                    return offer
                return offer._replace(model=offer.model.at_order(order))
        wanted = "" if name is None else f" {name!r}"
        wanted += "" if smoothing is None else f" with {smoothing!r}"
        held = ", ".join(f"{offer.name} ({offer.model.smoothing})" for offer in self.offers)
        raise HTTPException(404, f"no model{wanted}; the service has {held or 'none'}")

    def without_paths(self, message: str) -> str:
        for source in self._sources:
            message = message.replace(display_name(source.path), source.name)
        return message

    def described(self, job: Errand) -> dict[str, Any]:
        return {
            "stores": [
                _described(name, store) | {"groups": groups_of(store, job)}
                for name, store in self.stores.items()
            ],
            "models": [
                _described(offer.name, offer.model)
                | _method_of(offer.model)
                | {"warnings": list(map(for_caller, offer.warnings))}
                for offer in self.offers
            ],
        }


def _offers_of_model(source: Served) -> list[Offer]:
    model = load(source.path, tokenizer=source.tokenizer)
    offers = [Offer(source.name, PurePath(source.name).stem, model, source.warnings)]
    if kind_of(source.path) is Kind.INDEX:
        longest_match = load(source.path, smoothing=MLE.name)
        offers.append(Offer(f"{source.name}:{MLE.name}", source.name, longest_match))
    return offers


def _offers_of_store(source: Served, store: Store) -> list[Offer]:
    def offer(model: Model, warnings: Sequence[str] = ()) -> Offer:
        return Offer(f"{source.name}:{model.smoothing}", source.name, model, warnings)

    offers = [offer(load(source.compiled), source.warnings)] if source.compiled else []
    with suppress(TallygramError):  # imported counts may lack the lower orders
        offers += [offer(store.model(name)) for name, method in METHODS.items() if method.is_direct]
    return offers


def _method_of(model: Model) -> dict[str, Any]:
    method = described(model.smoothing)
    return {"label": method.label, "gives_probabilities": method.gives_probabilities}


def _described(name: str, content: Store | Model) -> dict[str, Any]:
    """Without the path, which is no business of a caller's."""
    return {"name": name, **{key: value for key, value in content.info().items() if key != "path"}}
