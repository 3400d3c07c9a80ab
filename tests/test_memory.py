"""Each stage stays within --memory, on input that would take far more if it were held whole."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from support import module, need

MEGABYTES = 230
# The least that users may ask for would need several times the text, and of the time, to fill.
# The libraries get a smaller allowance, since their code is not counted here.
PROGRAM = f"""
from tallygram.execution import budget
from tallygram.cli import main
budget.LEAST_MEMORY, budget._LIBRARIES = {MEGABYTES} << 20, 130 << 20
main()
"""
# Counting's peak is that of its aggregation too, since the text makes several runs.
STAGES = {
    "count": "count a.txt -o counts --order 5 --tokenizer whitespace",
    "build": "build counts -o a.tgm",
    "closed and pruned": "build counts -o b.tgm --closed-vocabulary 25000 --max-size 20M",
    "probing binary": "build counts -o a.binary",
    "trie binary": "build a.tgm -o a.klm --quantize 8",
    "trie to model": "build a.klm -o b.tgm",
    "export": "export counts -o a.tsv",
    "export a model": "export a.tgm -o a.arpa",
    "import": "import counts a.tsv -o imported",
}


def peak_megabytes(command, may_compile=True):
    """Pages of mapped files are not counted, as the system may take them back."""
    psutil = module("psutil")
    options = f"{command} --memory {MEGABYTES}M --force".split()
    with open("log", "w") as log:
        process = subprocess.Popen([sys.executable, "-c", PROGRAM, *options], stderr=log)
    watched, peak = psutil.Process(process.pid), 0
    while process.poll() is None:
        memory = watched.memory_info()
        peak = max(peak, memory.rss - memory.shared)
        time.sleep(0.005)
    messages = Path("log").read_text()
    assert process.returncode == 0, messages
    if peak >> 20 > MEGABYTES and may_compile:
        return peak_megabytes(command, may_compile=False)  # the compiler is outside the budget
    return peak >> 20


def test_every_stage_keeps_to_its_budget():
    need(sys.platform == "linux", "Linux, which tells mapped pages from others")
    words = np.random.default_rng(0).integers(30_000, size=(70_000, 50))
    np.savetxt("a.txt", words, "%x")
    peaks = {stage: peak_megabytes(command) for stage, command in STAGES.items()}
    assert {stage: peak for stage, peak in peaks.items() if peak > MEGABYTES} == {}
