"""The command line: thin wrappers over the Python API. Nothing heavy is imported for --help."""

import atexit
import errno
import gc
import logging
import os
import sys
import warnings
from contextlib import suppress
from types import ModuleType
from typing import NoReturn

import click

from tallygram import __version__
from tallygram.cli.commands import (
    index,
    inspection,
    kenlm_programs,
    make_counts,
    make_models,
    query_counts,
    serve,
    surprisal,
    use_models,
    vectors,
)
from tallygram.errors import TallygramError, TallygramWarning
from tallygram.kernels import cache_filler


def _commands(*modules: ModuleType) -> list[click.Command]:
    """As they are defined. One that belongs to a group has a private name."""
    members = [pair for module in modules for pair in vars(module).items()]
    return [each for name, each in members if isinstance(each, click.Command) and name[0] != "_"]


_SECTIONS = {
    "Make counts": _commands(make_counts),
    "Query counts": _commands(query_counts),
    "Make models": _commands(make_models),
    "Use models": _commands(use_models, surprisal),
    "Go further": _commands(index, vectors),
    "In KenLM's place": _commands(kenlm_programs),
    "Serve": _commands(serve),
    "Inspect": _commands(inspection),
}


class _Sectioned(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{c.name:12}", c.get_short_help_str(64)) for c in commands])


@click.group(
    cls=_Sectioned,
    commands=[command for commands in _SECTIONS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="tallygram")
def tallygram() -> None:
    """Count n-grams into Parquet, query them with SQL, and score and generate text."""


def main() -> NoReturn:
    # No command multiplies large matrices, and starting these threads slows every start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator keeps what it frees, where the next stage cannot use it.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Imports make many lasting objects, and looking for garbage among them is slow.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    cache_filler.may_start_early = True
    # Always with a buffer: without one, as under PYTHONUNBUFFERED, a short write goes unnoticed.
    by_line = 1 if sys.stdout.write_through else -1  # type: ignore[union-attr]
    sys.stdout = open(1, "w", by_line, "utf-8", "backslashreplace", closefd=False)  # noqa: SIM115
    # Dask logs a traceback for a lost scheduler, which the job reports in one line.
    logging.getLogger("distributed.client").addFilter(lambda record: not record.exc_info)
    try:
        sys.exit(run(sys.argv[1:]))
    except (click.Abort, KeyboardInterrupt):
        click.echo("Stopped. A job that counts carries on if you run it again.", err=True)
        os._exit(130)  # without waiting for the tasks under way
    except BrokenPipeError:
        os._exit(141)


def run(arguments: list[str]) -> int:
    """One command, with its notes, warnings and errors on standard error. Gives its status."""
    logger = logging.getLogger("tallygram")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)
    warnings.simplefilter("default", TallygramWarning)
    warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
    try:
        status = tallygram.main(arguments, "tallygram", standalone_mode=False)
        sys.stdout.flush()
        return status or 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except BrokenPipeError:
        raise
    except TallygramError as error:
        return _failed(str(error))
    except OSError as error:
        return _failed(_describe(error, arguments))
    except MemoryError:
        return _failed("out of memory; give a lower --memory or fewer --workers")


def _describe(error: OSError, arguments: list[str]) -> str:
    text = ": ".join(str(part) for part in (error.filename, error.strerror or error) if part)
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        other_disk = " or use --temp" * _takes("--temp", arguments)
        return f"{text}; free some disk space{other_disk}, then run the same command again"
    return text


def _takes(option: str, arguments: list[str]) -> bool:
    command: click.Command = tallygram
    for word in arguments:
        command = getattr(command, "commands", {}).get(word, command)
    return any(option in parameter.opts for parameter in command.params)


def _failed(message: str) -> int:
    click.echo(f"Error: {message}", err=True)
    with suppress(OSError):  # else what cannot be written is reported again at exit
        sys.stdout.close()
    return 1
