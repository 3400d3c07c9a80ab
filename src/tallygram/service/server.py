"""Starts the service: checks the address, compiles what is needed, and runs uvicorn's workers."""

import math
import os
import re
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack

import uvicorn

from tallygram.errors import TallygramError, check_range, note
from tallygram.service.hangups import on_hangup
from tallygram.service.keeper import Keeper
from tallygram.service.settings import ENVIRONMENT_VARIABLE, Settings, is_loopback
from tallygram.service.sources import prepare

_REACHED_AT = {"0.0.0.0": "127.0.0.1", "::": "::1"}
# After the time limit, how much longer shutdown waits for slow clients.
_GRACE_SECONDS = 5


def serve(
    paths: Sequence[str],
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    token: str | None = None,
    needs_token: bool = True,
    allowed_hosts: Sequence[str] = (),
    timeout: float = 10,
    compile_stores: bool = True,
    tokenizer: str | None = None,
    temp: str | None = None,
    log_requests: bool = False,
) -> None:
    """Returns after an interrupt or a termination signal, once requests under way are answered."""
    check_range("port", port, 0, 65535)
    check_range("workers", workers, 1)
    if not 0 < timeout < math.inf:
        raise TallygramError(f"timeout must be a number of seconds above 0, not {timeout}")
    if token is not None and not re.fullmatch(r"[!-~]+", token):
        raise TallygramError("the token must be ASCII letters, digits or punctuation, no spaces")
    if needs_token and token is None and not is_loopback(host):
        raise TallygramError(
            f"other machines can reach {host or 'that address'}; set a secret with --token or "
            "TALLYGRAM_TOKEN, or give --no-token to let anyone in"
        )
    port = _free_port(host, port)
    # The default action would leave the compiled files behind.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    on_hangup(lambda: None)  # until there is something to look at
    with ExitStack() as stack:
        folder = tempfile.TemporaryDirectory("", "tallygram-", temp, ignore_cleanup_errors=True)
        scratch = os.path.abspath(stack.enter_context(folder))
        sources = prepare(paths, scratch, compile_stores, tokenizer)
        on_hangup(stack.enter_context(Keeper(sources, scratch, tokenizer)).look_now)
        # Workers are new processes, to which uvicorn passes nothing but the environment.
        # Prometheus's library reads its variable when imported, so this module must not import it.
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = tempfile.mkdtemp(dir=scratch)
        os.environ[ENVIRONMENT_VARIABLE] = Settings(
            scratch=scratch,
            host=host,
            allowed_hosts=list(allowed_hosts),
            token=token,
            timeout=timeout,
        ).model_dump_json()
        threading.Thread(target=_announce, args=(host, port), daemon=True).start()
        uvicorn.run(
            "tallygram.service.app:worker_app",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            ws="none",
            proxy_headers=False,
            server_header=False,
            access_log=log_requests,
            log_level="info" if log_requests else "warning",
            timeout_graceful_shutdown=math.ceil(timeout) + _GRACE_SECONDS,
        )


def _free_port(host: str, port: int) -> int:
    """Fails before any time goes on compiling. For port 0, the system picks one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as probe:
            return probe.getsockname()[1]
    except OSError as error:
        raise TallygramError(
            f"cannot listen on {host} port {port}: {error.strerror}; give another --host or --port"
        ) from None


def _announce(host: str, port: int) -> None:
    """Only once a worker listens, so that a script may wait for this line."""
    host = _REACHED_AT.get(host, host)
    while True:
        try:
            socket.create_connection((host, port), timeout=1).close()
            break
        except OSError:
            time.sleep(0.05)
    note(f"Serving at http://{f'[{host}]' if ':' in host else host}:{port}/ (Ctrl+C stops it)")
