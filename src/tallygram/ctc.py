"""pyctcdecode's beam search, with a tallygram model in place of KenLM."""

import os
import sys
from collections.abc import Collection
from typing import Any

from tallygram import kenlm
from tallygram.errors import import_extra
from tallygram.runtime.files import PathLike
from tallygram.text.vocabulary import BOS, EOS, UNK


def build_ctcdecoder(
    labels: list[str],
    kenlm_model_path: PathLike | None = None,
    unigrams: Collection[str] | None = None,
    **options: Any,
) -> Any:
    """`pyctcdecode.build_ctcdecoder`, for an ARPA file or a `.tgm` model.

    pyctcdecode makes its states through the name `kenlm`, so from this call on its modules use
    `tallygram.kenlm`, whether or not KenLM is installed.
    """
    absent = sys.modules.setdefault("kenlm", kenlm) is kenlm  # else it advises installing KenLM
    try:
        pyctcdecode = import_extra("pyctcdecode", "ctc")
    finally:
        if absent:
            del sys.modules["kenlm"]
    pyctcdecode.decoder.kenlm = pyctcdecode.language_model.kenlm = kenlm
    path = None if kenlm_model_path is None else os.fspath(kenlm_model_path)
    # It reads the words from a file named .arpa itself, and would go without them for any other.
    if unigrams is None and path is not None and not path.endswith(".arpa"):
        unigrams = set(kenlm.Model(path).words) - {BOS, EOS, UNK}
    return pyctcdecode.build_ctcdecoder(labels, path, unigrams, **options)
