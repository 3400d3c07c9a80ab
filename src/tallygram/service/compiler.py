"""Compiles a model in a process of its own, while the service runs.

A thread would slow a lone worker's requests, keep the memory, and could not be stopped at shutdown.
"""

import multiprocessing
import shutil
import signal
import tempfile
import threading
from multiprocessing.connection import Connection
from pathlib import Path

from tallygram.errors import TallygramError
from tallygram.service.hangups import ignore_hangups
from tallygram.service.settings import Served
from tallygram.service.sources import with_latest_model

_SECONDS_BETWEEN_LOOKS = 0.1


def compiled_apart(
    source: Served, scratch: str, tokenizer: str | None, stopping: threading.Event
) -> Served:
    """`with_latest_model`. It gives up when `stopping` is set."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    folder = tempfile.mkdtemp(dir=scratch)  # so that a killed build leaves nothing
    process = context.Process(target=_compile, args=(theirs, source, folder, tokenizer))
    try:
        with theirs:
            process.start()
        while not ours.poll(_SECONDS_BETWEEN_LOOKS):
            if stopping.is_set():
                raise TallygramError("the service is stopping")
        if isinstance(latest := ours.recv(), str):
            raise TallygramError(latest)
        if latest.compiled:
            latest.compiled = shutil.move(latest.compiled, Path(scratch))
        return latest
    except EOFError:
        raise TallygramError("the process that compiled it died, perhaps out of memory") from None
    finally:
        if process.pid:
            process.kill()
            process.join()
        ours.close()
        shutil.rmtree(folder, ignore_errors=True)


def _compile(reply: Connection, source: Served, folder: str, tokenizer: str | None) -> None:
    ignore_hangups()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches the service too, which ends this
    try:
        reply.send(with_latest_model(source, folder, tokenizer))
    except (TallygramError, OSError, MemoryError) as error:
        reply.send(str(error) or "out of memory")
