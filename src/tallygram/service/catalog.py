"""The stores and models that one worker serves. Requests choose among them by name only."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from fastapi import HTTPException

from tallygram.api.model import Model
from tallygram.api.store import Store
from tallygram.errors import TallygramError
from tallygram.files.paths import display_name
from tallygram.model.smoothing.registry import described
from tallygram.service.groups import groups_of
from tallygram.service.lanes import Errand
from tallygram.service.messages import for_caller
from tallygram.service.offers import DirectOffers, Offer, built_offers
from tallygram.service.settings import Served, Trouble
from tallygram.service.visits import UnreadableError, current_of, note_store, note_version


class Condition(NamedTuple):
    name: str
    written_at: float | None
    trouble: Trouble | None


class Catalog:
    def __init__(self, sources: Sequence[Served]) -> None:
        self.stores = {source.name: Store(source.path) for source in sources if source.is_store}
        self._sources = {source.name: source for source in sources}
        self._built = {source.name: built_offers(source) for source in sources}
        self._direct = {name: DirectOffers(name, store) for name, store in self.stores.items()}
        self._list_offers()

    def _list_offers(self) -> None:
        """The first is the default, so built models go before look-ups."""
        groups = [*self._built.values(), *(direct.offers for direct in self._direct.values())]
        self.offers = [offer for offers in groups for offer in offers]

    def renew(self, source: Served) -> None:
        """Requests under way finish on the old model, which is unmapped after the last."""
        name, old = source.name, self._sources[source.name]
        if (source.stamp, source.compiled) != (old.stamp, old.compiled):
            try:
                self._built[name] = built_offers(source)
            except Exception:
                self._sources[name] = old.model_copy(update={"trouble": Trouble.REFUSED})
                raise
            self._list_offers()
        self._sources[name] = source

    def store(self, name: str | None) -> Store:
        if not self.stores:
            raise HTTPException(404, "this needs counts, and the service was given no store")
        if name is not None and name not in self.stores:
            raise HTTPException(404, f"no store {name!r}; choose from {', '.join(self.stores)}")
        note_store(store := self.stores[name or next(iter(self.stores))])
        return store

    def dated_store(self, name: str | None) -> Store:
        dated = (
            name for name, store in self.stores.items() if current_of(store).tables.manifest.years
        )
        return self.store(name or next(dated, None))

    def offer(self, name: str | None, smoothing: str | None, order: int | None = None) -> Offer:
        for offer in self.offers:
            is_named = name in (None, offer.name, offer.alias)
            if is_named and smoothing in (None, offer.model.smoothing):
                offer = self._in_use(offer)
                if order is None:
                    return offer
                return offer._replace(model=offer.model.at_order(order))
        wanted = "" if name is None else f" {name!r}"
        wanted += "" if smoothing is None else f" with {smoothing!r}"
        held = ", ".join(f"{offer.name} ({offer.model.smoothing})" for offer in self.offers)
        raise HTTPException(404, f"no model{wanted}; the service has {held or 'none'}")

    def _in_use(self, offer: Offer) -> Offer:
        if not offer.version:
            return self._direct[offer.alias].latest(offer)
        note_version(offer.version)
        return offer

    def conditions(self) -> list[Condition]:
        """For each store, and each model that has a file of its own."""
        found = []
        for name, source in self._sources.items():
            if source.is_store:
                try:
                    found.append(Condition(name, self.stores[name].current.tables.written_at, None))
                except TallygramError:
                    found.append(Condition(name, None, Trouble.BROKEN_STORE))
            for offer in self._built[name][:1]:
                is_lost = source.trouble is not None and not _can_score(offer.model)
                trouble = Trouble.OVERWRITTEN if is_lost else source.trouble
                found.append(Condition(offer.name, source.written_at, trouble))
        return found

    def without_paths(self, message: str) -> str:
        for source in self._sources.values():
            for path in filter(None, [source.compiled, source.path]):
                message = message.replace(display_name(path), source.name)
        return message

    def described(self, job: Errand) -> dict[str, Any]:
        """A store that cannot be read is left out, so as not to hide the others."""
        stores, models, versions = [], [], dict[str, str]()
        for name, store in self.stores.items():
            with suppress(UnreadableError):
                version = versions[name] = note_store(store).tables.manifest.generation
                stores.append(_described(name, store, version) | {"groups": groups_of(store, job)})
        for offer in self.offers:
            if version := offer.version or versions.get(offer.alias, ""):
                with suppress(UnreadableError):
                    model = self._in_use(offer).model
                    warnings = {"warnings": list(map(for_caller, offer.warnings))}
                    models.append(
                        _described(offer.name, model, version) | _method_of(model) | warnings
                    )
        return {"stores": stores, "models": models}


def _can_score(model: Model) -> bool:
    try:
        model.score("a")
    except TallygramError:
        return False
    return True


def _method_of(model: Model) -> dict[str, Any]:
    method = described(model.smoothing)
    return {"label": method.label, "gives_probabilities": method.gives_probabilities}


def _described(name: str, content: Store | Model, version: str) -> dict[str, Any]:
    """Without the path, which is no business of a caller's."""
    facts = {key: value for key, value in content.info().items() if key != "path"}
    return {"name": name, "data_version": version, **facts}
