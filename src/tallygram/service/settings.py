"""What the starting process tells each worker: the settings once, the sources as they change."""

import ipaddress
import os
from enum import Enum
from pathlib import Path
from typing import Self

from pydantic import BaseModel

ENVIRONMENT_VARIABLE = "TALLYGRAM_SERVICE_SETTINGS"
_BULLETIN = "sources.json"


class Trouble(Enum):
    """The values are shown to anyone, so they name nothing."""

    COMPILING = "a model is being compiled from newer data; the old one answers meanwhile"
    REFUSED = "newer data gave no usable model; the old one answers"
    OVERWRITTEN = "a model's file was overwritten in place, and is not whole"
    BROKEN_STORE = "a store cannot be read"

    @property
    def status(self) -> str:
        return "stale" if self in (Trouble.COMPILING, Trouble.REFUSED) else "unreadable"


class Served(BaseModel):
    """A store or a model, under the name by which requests choose it."""

    name: str
    path: str
    # Where a model is looked for. If that is a link, `path` is where it last led.
    watched: str
    is_store: bool = False
    # The file compiled from it, if it is a store or ARPA.
    compiled: str | None = None
    # For a KenLM binary, which holds none.
    tokenizer: str | None = None
    # What compiling its model warned of.
    warnings: list[str] = []
    # Of the data that its model came from: a mark that changes with it, and when it was written.
    stamp: str = ""
    written_at: float | None = None
    # Why its model is not that of the latest data.
    trouble: Trouble | None = None


class Bulletin(BaseModel):
    """What to serve now. It lies in a file, which a worker that starts late reads too."""

    sources: list[Served]
    number: int = 0

    def post(self, scratch: str) -> None:
        self.number += 1
        (draft := Path(scratch, f"{_BULLETIN}.new")).write_text(self.model_dump_json(), "utf-8")
        os.replace(draft, Path(scratch, _BULLETIN))

    @classmethod
    def read(cls, scratch: str) -> Self:
        return cls.model_validate_json(Path(scratch, _BULLETIN).read_bytes())


class Settings(BaseModel):
    scratch: str
    host: str
    allowed_hosts: list[str]
    token: str | None
    timeout: float


def address_of(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """None for a name. Names are never resolved, since their owner decides the answer."""
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = address_of(host)
    return host == "localhost" if address is None else address.is_loopback
