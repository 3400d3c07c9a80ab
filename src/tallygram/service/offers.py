"""Opens the models that a source gives, each with its names and its version."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

from tallygram.api.generation import Generation
from tallygram.api.model import Model
from tallygram.api.models import load
from tallygram.api.store import Store
from tallygram.errors import TallygramError
from tallygram.kinds import Kind, kind_of
from tallygram.model.smoothing.registry import METHODS, MLE
from tallygram.service.settings import Served
from tallygram.service.visits import UnreadableError, note_store
from tallygram.text.vocabulary import BOS, EOS


class Offer(NamedTuple):
    name: str
    # What else a request may call it: its store's name, or its file's without the ending.
    alias: str
    model: Model
    # Empty for a model that looks counts up, whose version is its store's.
    version: str = ""
    warnings: Sequence[str] = ()  # from compiling it


class DirectOffers:
    """The models that look a store's counts up. They follow its counts, but not its settings."""

    def __init__(self, name: str, store: Store) -> None:
        self._name, self._store = name, store
        self._generation = ""
        self._settings: object = None
        self.offers: list[Offer] = []
        with suppress(TallygramError):  # imported counts may lack the lower orders
            self._follow(store.current)
        for offer in self.offers:
            _load_kernels(offer.model)

    def latest(self, offer: Offer) -> Offer:
        try:
            self._follow(note_store(self._store))
        except TallygramError as error:
            raise UnreadableError(str(error)) from None
        return next(each for each in self.offers if each.name == offer.name)

    def _follow(self, current: Generation) -> None:
        manifest = current.tables.manifest
        if manifest.generation == self._generation:
            return
        settings = manifest.order, manifest.model_tokenizer, manifest.uses(BOS), manifest.uses(EOS)
        if settings != self._settings:
            self.offers = [
                Offer(f"{self._name}:{name}", self._name, self._store.model(name))
                for name, method in METHODS.items()
                if method.is_direct
            ]
        self._generation, self._settings = manifest.generation, settings


def built_offers(source: Served) -> list[Offer]:
    if source.is_store and not source.compiled:
        return []
    name, path = source.name, source.compiled or source.path
    model = load(path, tokenizer=source.tokenizer)
    names = (f"{name}:{model.smoothing}", name) if source.is_store else (name, PurePath(name).stem)
    offers = [Offer(*names, model, _version_of(model), source.warnings)]
    if kind_of(path) is Kind.INDEX:
        longest = load(path, smoothing=MLE.name)
        offers.append(Offer(f"{name}:{MLE.name}", name, longest, _version_of(longest)))
    for offer in offers:
        _load_kernels(offer.model)
    return offers


def _version_of(model: Model) -> str:
    """From the content, so that every worker and every copy of a file agree."""
    return hashlib.blake2b(model.predictor.checksum.encode(), digest_size=4).hexdigest()


def _load_kernels(model: Model) -> None:
    """So that no request spends its time limit, or blocks the event loop, on compiling."""
    model.explain("a b")
    with suppress(TallygramError):  # a KenLM binary without its words can only score
        model.next_words("a")
        model.generate(max_tokens=2)
        model.generate(max_tokens=2, top_k=2)
