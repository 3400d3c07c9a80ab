"""Usage: cluster.py PORT WORKERS. Runs a Dask cluster on this machine until Ctrl-C."""

import sys
import threading
from contextlib import suppress

from distributed import LocalCluster

if __name__ == "__main__":
    port, workers = map(int, sys.argv[1:])
    # Tasks keep to tallygram's own --memory, so Dask is given no limit to enforce.
    settings = {"threads_per_worker": 1, "memory_limit": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=workers, host="127.0.0.1", scheduler_port=port, **settings) as pool:
        print(f"Give commands: --scheduler {pool.scheduler_address}", flush=True)
        with suppress(KeyboardInterrupt):
            threading.Event().wait()
