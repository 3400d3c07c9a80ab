"""The command that starts the HTTP service."""

from typing import Any

import click

from tallygram.cli import options
from tallygram.cli.options import flag, given


@click.command()
@click.argument("paths", metavar="STORE|MODEL...", nargs=-1, required=True)
@click.option("--host", metavar="ADDRESS", help="Where to listen. Default: 127.0.0.1.")
@click.option("--port", type=int, metavar="N", help="0 picks a free one. Default: 8000.")
@click.option("--workers", type=int, metavar="N", help="Processes; they share models. Default: 1.")
@click.option(
    "--token",
    envvar="TALLYGRAM_TOKEN",
    metavar="SECRET",
    help="Callers must send this. Also read from TALLYGRAM_TOKEN.",
)
@click.option("--no-token", is_flag=True, help="Listen beyond this machine without a token.")
@click.option(
    "--allow-host",
    "allowed_hosts",
    multiple=True,
    metavar="NAME",
    help="Another name by which callers reach the service.",
)
@click.option("--timeout", type=float, metavar="SECONDS", help="For a request. Default: 10.")
@click.option("--no-compile", is_flag=True, help="Do not compile a model from a store at start.")
@options.attached_tokenizer
@click.option("--temp", metavar="DIR", help="For models compiled at start. Default: the system's.")
@flag("--log-requests", "Print a line for each request.")
def serve(no_token: bool, no_compile: bool, **settings: Any) -> None:
    """Serve counts and models over HTTP, with a web page.

    A MODEL is a .tgm or ARPA file, a KenLM binary, an index or a network. A store offers the
    methods that need no build. If no n-gram model is given, it also offers the default,
    Kneser-Ney, where it is small enough to compile at start.
    """
    from tallygram.service import server

    server.serve(**given(settings), needs_token=not no_token, compile_stores=not no_compile)
