"""Tells what a path holds. The optional kinds are imported by name, and only when met."""

import os
from importlib import import_module
from types import ModuleType

from tallygram.runtime.files import is_remote
from tallygram.runtime.outputs import beside

_NETWORK_MARK = b"tallygram-elman"


def is_folder(path: str) -> bool:
    return is_remote(path) or os.path.isdir(path) or beside(path, "new").is_dir()


def is_index(path: str) -> bool:
    return os.path.isfile(os.path.join(path, "index.json"))


def is_network(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return _NETWORK_MARK in file.read(4096)


def subpackage(name: str) -> ModuleType:
    return import_module(f"tallygram.{name}")
