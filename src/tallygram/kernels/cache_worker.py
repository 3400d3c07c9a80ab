"""The process that compiles the modules named to it, and says how many kernels each holds."""

import gc
import os
import pkgutil
import sys

from tallygram.kernels.cache import KernelCache
from tallygram.kernels.jit import Kernel

if __name__ == "__main__":
    gc.set_threshold(50_000)  # as the command line does
    if "--idle" in sys.argv and os.name == "posix":
        os.nice(19)  # on a busy machine, the command that started us comes first
    KernelCache.is_filling = True
    for name in map(str.strip, sys.stdin):
        members = vars(pkgutil.resolve_name(name)).values()
        kernels = [each for each in members if isinstance(each, Kernel) and each.__module__ == name]
        print(len({each.dispatcher for each in kernels}), flush=True)
