"""pyctcdecode's beam search, with a tallygram model in place of KenLM."""

import os
import sys
from collections.abc import Collection
from functools import cache
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from tallygram import kenlm
from tallygram.errors import TallygramError, import_extra
from tallygram.options import PathLike
from tallygram.text.vocabulary import BOS, EOS, UNK


@cache
def replace_kenlm() -> ModuleType:
    """From this call on pyctcdecode uses `tallygram.kenlm`, whether or not KenLM is installed.

    It reaches KenLM through a global name in each of its modules. Returns pyctcdecode.
    """
    if sys.version_info >= (3, 13) and not find_spec("pyctcdecode"):
        raise TallygramError(
            "pyctcdecode needs numpy 1, and so Python 3.11 or 3.12; use one of those"
        )
    absent = sys.modules.setdefault("kenlm", kenlm) is kenlm  # else it advises installing KenLM
    try:
        pyctcdecode = import_extra("pyctcdecode", "ctc")
    finally:
        if absent:
            del sys.modules["kenlm"]
    pyctcdecode.decoder.kenlm = pyctcdecode.language_model.kenlm = kenlm
    pyctcdecode.LanguageModel.parse_directory_contents = staticmethod(_saved_files)
    return pyctcdecode


def _saved_files(folder: str) -> dict[str, str]:
    """pyctcdecode saves a model under its own name, but would load only KenLM's endings."""
    files = {"json_attrs": "attrs.json", "unigrams": "unigrams.txt"}
    names = {name for name in os.listdir(folder) if not name.startswith((".", "__"))}
    if len(names) != 3 or not names.issuperset(files.values()):
        raise TallygramError(
            f"{folder} should hold attrs.json, unigrams.txt and one model, not {sorted(names)}"
        )
    (files["kenlm"],) = names.difference(files.values())
    return {part: os.path.join(folder, name) for part, name in files.items()}


def load_from_dir(folder: PathLike, unigram_encoding: str | None = None) -> Any:
    """The decoder that `save_to_dir` wrote to this folder."""
    return replace_kenlm().BeamSearchDecoderCTC.load_from_dir(os.fspath(folder), unigram_encoding)


def build_ctcdecoder(
    labels: list[str],
    kenlm_model_path: PathLike | None = None,
    unigrams: Collection[str] | None = None,
    **options: Any,
) -> Any:
    """`pyctcdecode.build_ctcdecoder`, for an ARPA file, a KenLM binary or a `.tgm` model."""
    pyctcdecode = replace_kenlm()
    path = None if kenlm_model_path is None else os.fspath(kenlm_model_path)
    # It reads the words from a file named .arpa itself, and would go without them for any other.
    if unigrams is None and path is not None and not path.endswith(".arpa"):
        model = kenlm.Model(path)
        unigrams = set(model.words) - {BOS, EOS, UNK} if model.has_words else None
    return pyctcdecode.build_ctcdecoder(labels, path, unigrams, **options)
