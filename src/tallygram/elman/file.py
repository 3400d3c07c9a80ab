"""A network's file, which is a safetensors file and so holds no code.

Its metadata are `format` ("tallygram-elman"), `version` and `checksum`. Its tensors are the
float32 arrays of `Weights`, and `description`: UTF-8 JSON with the `words` in id order, the
`tokenizer`, `is_prose` and the facts of `training`. The checksum is SHA-256 over each tensor's
name, type, shape and bytes, in order of name.
"""

import hashlib
import json
import os
from typing import IO, Any, NamedTuple

import numpy as np

from tallygram.elman.network import FIRST_WORD, Weights, shapes
from tallygram.errors import TallygramError, import_extra
from tallygram.files.paths import display_name
from tallygram.kinds import Kind, kind_of
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.tokenizer import Tokenizer
from tallygram.text.vocabulary import EOS, UNK, Vocabulary

FORMAT = "tallygram-elman"
VERSION = "2"
_READABLE = "1", VERSION


class Network(NamedTuple):
    weights: Weights
    vocabulary: Vocabulary
    tokenizer: Tokenizer
    training: dict[str, Any]


def write_network(file: IO[bytes], network: Network) -> None:
    description = {
        "words": network.vocabulary.words.tolist(),
        "tokenizer": network.tokenizer.to_json(),
        "is_prose": network.tokenizer.expects_prose,
        "training": network.training,
    }
    tensors = network.weights._asdict()
    tensors["description"] = np.frombuffer(json.dumps(description).encode(), np.uint8)
    metadata = {"format": FORMAT, "version": VERSION, "checksum": checksum_of(tensors)}
    import_extra("safetensors", "neural")
    file.write(import_extra("safetensors.numpy", "neural").save(tensors, metadata))


def read_network(path: str) -> Network:
    """Reads and checks all of it, which takes milliseconds."""
    name = display_name(path)
    if not os.path.exists(path):
        raise TallygramError(f"no such model: {name}")
    if kind_of(path) is not Kind.NETWORK:
        raise TallygramError(f"{name} is not a network; `tallygram train --model elman` makes one")
    safetensors = import_extra("safetensors", "neural")
    try:
        with open(path, "rb") as file:  # not mapped, so that being overwritten is no bus error
            data = file.read()
        tensors = import_extra("safetensors.numpy", "neural").load(data)
        metadata = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]
        if (version := metadata["version"]) in _READABLE:
            return _checked(tensors, metadata["checksum"])
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError):
        raise TallygramError(f"{name} is cut off or damaged; copy or train it again") from None
    raise TallygramError(
        f"{name} has network format {version}, and this tallygram reads up to {VERSION}; "
        "upgrade tallygram, or train it again"
    )


def _checked(tensors: dict[str, np.ndarray], checksum: str) -> Network:
    if checksum_of(tensors) != checksum:
        raise ValueError("wrong checksum")
    description = json.loads(tensors.pop("description").tobytes())
    words = description["words"]
    found = {name: array.shape for name, array in tensors.items()}
    if words[:FIRST_WORD] != [EOS, UNK] or found != shapes(len(words), *found["input"]):
        raise ValueError("the parts do not fit together")
    return Network(
        Weights(**tensors),
        Vocabulary.of(Strings.of(words)),
        Tokenizer.from_json(description["tokenizer"]).expecting(
            description.get("is_prose") is True
        ),
        dict(description["training"]),
    )


def checksum_of(tensors: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(tensors.items()):
        digest.update(f"{name} {array.dtype.name} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
