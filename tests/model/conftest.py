import json
from pathlib import Path

import pytest

from support import TOY, module


@pytest.fixture(params=["hf", "spm"])
def subwords(request):
    """A tokenizer's name, its number of pieces, the piece for " it", and its encoder."""
    if request.param == "spm":
        library = module("sentencepiece")
        with open("pieces", "wb") as file:
            lines = iter([*TOY.splitlines(), "Quiz"])
            settings = {"vocab_size": 50, "model_type": "bpe", "minloglevel": 2}
            library.SentencePieceTrainer.train(
                sentence_iterator=lines, model_writer=file, **settings
            )
        return "spm:pieces", 50, "▁it", library.SentencePieceProcessor("pieces").encode
    pieces = [*sorted(set(TOY + "Quiz") - set(" \n")), "Ġ", "it", "Ġit"]
    model = {"type": "BPE", "merges": ["i t", "Ġ it"]}
    model["vocab"] = {piece: number for number, piece in enumerate(pieces)}
    on_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    settings = {"version": "1.0", "model": model, "pre_tokenizer": on_bytes, "decoder": on_bytes}
    Path("pieces").write_text(json.dumps(settings))
    library = module("tokenizers").Tokenizer.from_file("pieces")
    encoder = library.compile() if hasattr(library, "compile") else library
    return "hf:pieces", len(pieces) + 1, "Ġit", lambda text: list(encoder.encode(text).ids)
