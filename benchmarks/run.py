"""Times tallygram beside its peers, and prints Markdown. Linux only.

CORPUS holds train.txt and test.txt: a sentence to a line, with spaces between tokens. KenLM's
programs must be on the PATH or in KENLM_BIN, and any of Tongrams in TONGRAMS_BIN.
With no SUITE, all of them run.
"""

import argparse
import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import batches
import binaries
import blanks
import cores
import cut_counts
import inputs
import making
import scale
import selection
import tallygram
import using
from harness import HERE, Bench, heading, once, ours, remove


def headline(bench: Bench) -> None:
    """Making and scoring a model, on every corpus."""
    for name, train, test in [(bench.corpus.name, bench.train, bench.test), *inputs.others(bench)]:
        label = f"{name}, {inputs.tokens_in(train) / 1e6:.1f} M tokens"
        making.text_to_model(label, train, test, "headline-")
        using.score(test, "headline-ours.tgm", "headline-theirs.probing")
        remove(*map(str, Path().glob("headline-*")))


SUITES = {
    suite.__name__: suite
    for suite in (
        *(
            headline,
            making.count,
            making.convert,
            making.variants,
            making.small,
            making.characters,
            making.nltk,
        ),
        *(using.stream, using.decode, using.sizes, using.query),
        *(cut_counts.cut, blanks.blanks, binaries.binaries, batches.batches),
        *(making.cluster, scale.tight, scale.large, scale.budget, scale.google, scale.dense_google),
        *(cores.cores, selection.ccnet, selection.small_files, selection.repeats),
    )
}
# These have peers and tables of their own.
SCRIPTS = {
    "large_stores": lambda bench: [inputs.store(bench), bench.test, "--sqlite"],
    "service": lambda b: [inputs.model(b), inputs.probing(b), b.test, inputs.store(b)],
    "nightly": lambda bench: [bench.train],
    "any_length": lambda bench: [bench.train, bench.test],
    "vectors": lambda bench: [bench.train],
    "neural": lambda bench: [bench.corpus, "neural"],
    "survey": lambda bench: [bench.train],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path, help="a folder for the outputs; delete it afterwards")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES | SCRIPTS))
    parser.add_argument("--large", type=Path, help="tokenised text, ten times the corpus or more")
    parser.add_argument("--others", type=Path, help="a folder of NAME.train.txt and NAME.test.txt")
    options = parser.parse_args()
    if unknown := set(options.suites) - {*SUITES, *SCRIPTS}:
        parser.error(f"no suite is called {unknown.pop()}")
    bench = Bench(
        *(path and path.resolve() for path in (options.corpus, options.large, options.others))
    )
    if not (bench.train.exists() and bench.test.exists()):
        parser.error(f"{options.corpus} lacks train.txt or test.txt; name a folder with CORPUS=")
    if not shutil.which("lmplz", path=os.getenv("KENLM_BIN")):
        parser.error("KenLM's programs are not on the PATH or in KENLM_BIN")
    warnings.simplefilter("ignore", tallygram.TallygramWarning)
    options.work.mkdir(parents=True, exist_ok=True)
    os.chdir(options.work)
    once(ours("compile"))
    for name in options.suites or [*SUITES, *SCRIPTS]:
        if name in SUITES:
            heading(name)
            SUITES[name](bench)
        else:
            print(f"\n### {name}\n", flush=True)
            subprocess.run([sys.executable, HERE / f"{name}.py", *SCRIPTS[name](bench)], check=True)


if __name__ == "__main__":
    main()
