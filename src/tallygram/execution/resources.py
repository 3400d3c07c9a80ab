"""Where and with what a job runs. None of it changes what is written."""

from concurrent.futures import Executor
from typing import Any, NamedTuple, Self

from tallygram.execution.budget import Budget
from tallygram.options import PathLike, Working, check_keywords


class Resources(NamedTuple):
    budget: Budget
    force: bool = False
    temp: PathLike | None = None
    progress: bool = False
    scheduler: str | None = None
    executor: Executor | None = None

    @classmethod
    def of(cls, known: type = Working, /, **options: Any) -> Self:
        check_keywords(known, options)
        return cls(Budget.of(options.pop("memory", None), options.pop("workers", None)), **options)

    @property
    def is_local(self) -> bool:
        """Whether tasks run on threads of this process, and so can share its memory."""
        return self.executor is None and self.scheduler is None
