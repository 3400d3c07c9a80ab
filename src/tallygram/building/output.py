"""Writes a model in the format that its name asks for, and maps it from there."""

import os
from functools import cached_property

from tallygram.building.entropy_pruner import EntropyPruner
from tallygram.building.limits import Prunable, SizeLimits, pruned
from tallygram.columns.blocks import Workspace
from tallygram.errors import TallygramError, check_range, warn
from tallygram.execution.resources import Resources
from tallygram.files.known_files import remember
from tallygram.files.outputs import new_file, new_stream
from tallygram.files.paths import STDIN, absolute, suffix
from tallygram.formats.arpa.writer import write_arpa
from tallygram.formats.kenlm.layout import BinaryKind
from tallygram.formats.kenlm.predictor import BinaryModel
from tallygram.formats.kenlm.reader import BinaryFile
from tallygram.formats.kenlm.trie_levels import converted
from tallygram.formats.kenlm.writer import binary_size, write_binary
from tallygram.formats.model_endings import (
    ARPA,
    KENLM,
    OURS,
    checked_format,
    kenlm_packing,
    names_model,
    no_arpa_form,
)
from tallygram.model.file.container import ModelFile
from tallygram.model.file.writer import Draft, scratch_model, write_model
from tallygram.model.query.compiled import CompiledModel
from tallygram.model.query.levels import FROM_ELSEWHERE, draft_of
from tallygram.model.query.predictor import Predictor
from tallygram.model.smoothing.registry import described
from tallygram.options import PathLike, Pruning, Working, Writing, check_keywords, only
from tallygram.text.tokenizers.tokenizer import Tokenizer

_KENLM_ORDERS = range(2, 7)


class ModelOutput:
    """Refuses a bad name or option at once, so make it before the work. No name: a scratch file."""

    def __init__(
        self, name: PathLike | None, options: Pruning, form: str | BinaryKind | None = None
    ) -> None:
        """With a `form` the output is ARPA, or that kind of KenLM binary, whatever its name."""
        self.resources = resources = Resources.of(**only(Working, options))
        quantize, self._limits = options.get("quantize"), SizeLimits.of(options)
        self._quantize = None if quantize is None else check_range("quantize", quantize, 4, 16)
        self._name = None if name is None else os.fspath(name)
        chosen, packing = (KENLM, form) if isinstance(form, BinaryKind) else (form, None)
        self._format = (
            None if self._name is None else checked_format(self._name, resources.force, chosen)
        )
        self._packing = packing or kenlm_packing(self._format, quantize, options.get("trie", False))
        self.path = None if self._name is None or self._name == STDIN else absolute(self._name)
        self._drop_tokenizer = options.get("drop_tokenizer", False)

    def check_holds(self, smoothing: str) -> None:
        if self._format in (ARPA, KENLM) and not described(smoothing).has_arpa_form:
            raise no_arpa_form(smoothing)
        if self._limits.prune_entropy and not described(smoothing).sums_to_one:
            raise TallygramError(
                f"--prune-entropy needs probabilities that sum to one, which {smoothing} lacks; "
                "build from the store with --max-ngrams or --max-size"
            )

    def check_carries(self, tokenizer: Tokenizer) -> None:
        if self._packing and not tokenizer.is_verbatim and not self._drop_tokenizer:
            raise TallygramError(
                f"a KenLM binary cannot carry this model's tokenizer ({tokenizer}), and would give "
                "wrong scores for text that is not tokenised so. If its users will see to that, "
                "confirm with --drop-tokenizer; for text that has spaces between its tokens "
                "already, train with --tokenizer whitespace"
            )

    @cached_property
    def space(self) -> Workspace:
        folder = self.resources.temp or (self.path and os.path.dirname(self.path))
        return Workspace(self.resources.budget, folder)

    @property
    def is_read_in_place(self) -> bool:
        """Whether what `write` gives is what loading the file would."""
        return self._format in (OURS, KENLM)

    def write(self, draft: Draft, counts: Prunable | None = None) -> Predictor:
        """Limits prune by any `counts`, and smooth afresh; or else by the model's own numbers."""
        self.check_carries(draft.tokenizer)
        if self._limits != SizeLimits():
            if counts is None or self._limits.prune_entropy:
                counts = EntropyPruner(self.space, scratch_model(self.space, draft))
            draft = pruned(draft, counts, self._limits, self._size, self.resources.progress)
        if self.path and self._packing:
            return self._write_binary(draft)
        if self.path and self._format == OURS:
            with new_file(self.path) as file:
                checksum = write_model(file, self.space, draft, self._quantize)
            remember(self.path, checksum)
            return CompiledModel(ModelFile.open(self.path))
        model = scratch_model(self.space, draft, self._quantize)
        if self._name is not None:
            self._write_arpa(model)
        return CompiledModel(model)

    def export(self, model: Predictor) -> None:
        self.check_carries(model.tokenizer)
        if self._quantize is not None and not self._packing:
            raise TallygramError(
                "export rounds only a KenLM binary; `tallygram build` rounds others"
            )
        if not isinstance(model := self.listed(model), CompiledModel):
            raise no_arpa_form(model.smoothing)
        self.check_holds(model.smoothing)
        if self._packing:
            self._write_binary(draft_of(model.file, model.order))
        else:
            self._write_arpa(model.file)

    def listed(self, model: Predictor) -> Predictor:
        """A KenLM binary becomes a model of ours, whose rows can be listed. Any other stays."""
        if not isinstance(model, BinaryModel):
            return model
        content = converted(self.space, model.file, model.order)
        draft = Draft(*content, model.tokenizer, FROM_ELSEWHERE.copy)
        return CompiledModel(scratch_model(self.space, draft))

    def _write_binary(self, draft: Draft) -> Predictor:
        assert self.path and self._packing
        with new_file(self.path) as file:
            write_binary(file, self.space, draft, self._packing)
        model = BinaryModel(BinaryFile.open(self.path), Tokenizer("whitespace"), draft.describe())
        _warn_of_order(model.order)
        return model

    def _write_arpa(self, model: ModelFile) -> None:
        if not model.tokenizer.is_verbatim:
            warn(
                "ARPA cannot carry a tokenizer: its users must tokenise their text as this model "
                f"does ({model.tokenizer}); `tallygram tokenize` does so"
            )
        _warn_of_order(model.order)
        assert self._name is not None
        with new_stream(self._name) as file:
            write_arpa(model, file, self._name, self.space.workers, self.resources.progress)

    def _size(self, draft: Draft) -> int:
        """The bytes that the model would take in the output's format."""
        model = scratch_model(self.space, draft, self._quantize)
        if self._packing:
            return binary_size(self.space, draft_of(model, model.order), self._packing)
        if self._format != ARPA:
            return len(model.data)
        with self.space.scratch_file() as file:
            write_arpa(model, file, self._name or "", self.space.workers, False)
            return file.tell()


def export_model(model: Predictor, path: str, options: Writing) -> None:
    """As ARPA, unless the name asks for a KenLM binary."""
    check_keywords(Writing, options)
    is_named = names_model(path, options.get("force", False))
    if not is_named and suffix(path) in (".tsv", ".csv"):
        raise TallygramError("a model holds no counts; export its store, or name an .arpa file")
    form = None if is_named else ARPA
    ModelOutput(path, only(Pruning, options), form).export(model)


def _warn_of_order(order: int) -> None:
    if order not in _KENLM_ORDERS:
        warn(f"a default build of KenLM loads orders 2 to 6, and this model has order {order}")
