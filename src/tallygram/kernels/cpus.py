"""The kinds of CPU that portable kernels are compiled for, as LLVM names them."""

import platform

# The best first, each with the features that it takes beyond those of every CPU of its family.
_X86_64_V3 = "avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse4.2 xsave"
PORTABLE_CPUS = {"generic": set[str]()}
if platform.machine().lower() in ("x86_64", "amd64"):
    PORTABLE_CPUS = {"x86-64-v3": {f"+{name}" for name in _X86_64_V3.split()}, **PORTABLE_CPUS}


def runnable(features: str) -> list[str]:
    """The portable kinds whose code runs on a CPU with these, written as in "+avx,-sse4a"."""
    return [name for name, needed in PORTABLE_CPUS.items() if needed <= set(features.split(","))]
