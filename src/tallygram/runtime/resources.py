"""A job's options in; out, where and with what it runs. None of it changes what is written."""

import os
from concurrent.futures import Executor
from typing import Any, NamedTuple, Self, TypedDict

from tallygram.runtime.budget import Budget
from tallygram.runtime.files import PathLike, absolute


class Working(TypedDict, total=False):
    """The options of every call that writes a large file."""

    force: bool
    memory: int | str | None
    workers: int | None
    temp: PathLike | None
    progress: bool


class Running(Working, total=False):
    """Those of a job that may run on a cluster."""

    scheduler: str | None
    executor: Executor | None


class Resources(NamedTuple):
    budget: Budget
    force: bool = False
    temp: PathLike | None = None
    progress: bool = False
    scheduler: str | None = None
    executor: Executor | None = None

    @classmethod
    def of(cls, known: type = Working, /, **options: Any) -> Self:
        for name in options.keys() - known.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {name!r}")
        return cls(Budget.of(options.pop("memory", None), options.pop("workers", None)), **options)

    @property
    def is_local(self) -> bool:
        """Whether tasks run on threads of this process, and so can share its memory."""
        return self.executor is None and self.scheduler is None

    def scratch_folder(self, usual: str | None) -> str | None:
        if folder := absolute(self.temp) if self.temp else usual:
            os.makedirs(folder, exist_ok=True)
        return folder
