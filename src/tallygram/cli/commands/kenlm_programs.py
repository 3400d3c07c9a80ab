"""`lmplz` and `build_binary`, which take KenLM's flags and pipes.

argparse reads the flags, since click has no options with any number of values, nor abbreviations.
"""

import argparse
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import click

import tallygram
from tallygram.cli.options import given
from tallygram.options import BuildOptions, only

_UNPARSED: dict[str, Any] = {
    "add_help_option": False,
    "context_settings": {"ignore_unknown_options": True, "allow_interspersed_args": False},
}
_MEMORY = "4G or 50%%; a bare number is in K. At least 512M is used."
_NO_EFFECT = "Accepted; it does not change the model."


class _Flags(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        message = message.replace("unrecognized arguments:", f"{self.prog} does not support")
        raise click.UsageError(f"{message}; --help lists what it takes")


def size(text: str) -> int:
    """As `sort` reads a size: in K unless it says otherwise, or a percentage of the machine's."""
    from tallygram.execution.budget import LEAST_MEMORY, memory_size

    return max(memory_size(text + "K" * text[-1:].isdigit()), LEAST_MEMORY)


def _folder(prefix: str) -> str:
    return prefix if os.path.isdir(prefix) else os.path.dirname(prefix) or "."


def _truth(text: str) -> bool:
    if text.lower() not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise argparse.ArgumentTypeError(f"write 0 or 1, not {text!r}")
    return text.lower() in ("1", "true", "yes", "on")


def _lmplz_flags() -> _Flags:
    flags = _Flags("tallygram lmplz", description="Text in, an ARPA model out, as from lmplz.")
    add = flags.add_argument
    add("-o", "--order", type=int, required=True)
    add("--text", default="-", metavar="FILE", help="Default: standard input.")
    add("--arpa", default="-", metavar="FILE", help="Default: standard output.")
    add("-S", "--memory", type=size, metavar="SIZE", help=_MEMORY)
    add("-T", "--temp_prefix", type=_folder, dest="temp", metavar="DIR")
    add("--prune", type=int, nargs="+", metavar="COUNT")
    add("--limit_vocab_file", dest="vocabulary", metavar="FILE")
    add("--vocab_pad", type=int, metavar="N")
    add("--interpolate_unigrams", type=_truth, nargs="?", metavar="0|1")
    add("--discount_fallback", type=float, nargs="*", metavar="D", help="Always on.")
    add("--skip_symbols", action="store_true")
    for name in "minimum_block", "sort_block", "block_count", "vocab_estimate":
        add(f"--{name}", dest="ignored", metavar="N", help=_NO_EFFECT)
    add("--verbose_header", action="store_true", dest="ignored", help=_NO_EFFECT)
    return flags


def _without_unknowns(path: str) -> Iterator[str]:
    """Blocks of lines. `--skip_symbols` drops <unk>, which `count` takes for a word."""
    from tallygram.files.paths import open_input
    from tallygram.text.inputs.utf8 import CARRY, UTF8, Encoding, Origin, line_blocks

    unknown = re.compile(rb"<unk>(?<![^ \t\r\n\0]<unk>)(?![^ \t\r\n\0])")
    with open_input(path) as file:
        for block, _ in line_blocks(UTF8.open(file, path), Origin(path), Encoding(errors=CARRY)):
            yield unknown.sub(b" ", block).decode()


@click.command(**_UNPARSED)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def lmplz(arguments: tuple[str, ...]) -> None:
    """Train an ARPA model, with the flags of KenLM's lmplz."""
    parser = _lmplz_flags()
    known, others = parser.parse_known_args(arguments)
    if others not in ([], ["-"]):  # recipes name standard input, though lmplz pays no heed
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    flags = vars(known)
    text, arpa, skips, _ = map(flags.pop, ("text", "arpa", "skip_symbols", "ignored"))
    if discounts := flags.pop("discount_fallback"):
        flags["discount_fallback"] = (discounts + discounts[-1:] * 2)[: max(len(discounts), 3)]
    from tallygram.building.options import check_early
    from tallygram.files.paths import open_input
    from tallygram.formats.model_endings import ARPA, checked_format
    from tallygram.text.inputs.raw_bytes import Carrier
    from tallygram.text.inputs.utf8 import CARRY

    if arpa == "/dev/stdout":
        arpa = "-"
    elif Path(arpa).is_fifo() or Path(arpa).is_char_device():  # >(gzip >lm.gz), or /dev/null
        context = click.get_current_context()
        context.with_resource(redirect_stdout(context.with_resource(open(arpa, "w"))))  # noqa: SIM115
        arpa = "-"
    building, carrier = given(flags), Carrier()
    if "vocabulary" in building:  # any words between white space, even numbers
        with open_input(building["vocabulary"]) as file:
            building["vocabulary"] = [file.read().decode("utf-8-sig", CARRY)]
    checked_format(arpa, True, chosen=ARPA)
    check_early(only(BuildOptions, building), None, flags["order"])
    counting = {name: building[name] for name in building.keys() & {"order", "memory", "temp"}}
    counting |= {"tokenizer": "whitespace", "progress": True}
    with (
        tallygram.count_texts(_without_unknowns(text), skip_markers=True, **counting)
        if skips
        else tallygram.count(text, input_format="text", encoding_errors=CARRY, **counting)
    ) as store:
        building |= {"form": ARPA, "force": True, "progress": True}
        build: Any = partial(tallygram.build, store, **building)
        if carrier.is_used:
            _with_bytes_restored(build, arpa, flags["temp"])
        else:
            build(arpa)


def _with_bytes_restored(build: Callable[[str], object], arpa: str, temp: str | None) -> None:
    from tallygram.files.outputs import compressor, new_stream
    from tallygram.text.inputs.raw_bytes import restored
    from tallygram.text.inputs.utf8 import Origin, line_blocks

    with tempfile.TemporaryDirectory(prefix="tallygram-", dir=temp) as folder:
        build(path := os.path.join(folder, "model.arpa"))
        with open(path, "rb") as file, new_stream(arpa) as output:
            for block, _ in line_blocks(file, Origin(path), None):
                output.write(compressor(arpa)(restored(block)))


def _build_binary_flags() -> _Flags:
    flags = _Flags("tallygram build_binary", description="An ARPA model in, a KenLM binary out.")
    add = flags.add_argument
    add("names", nargs="+", metavar="[probing|trie] ARPA BINARY")
    add("-q", type=int, metavar="BITS", help="For a trie: quantise probabilities, 2 to 25.")
    add("-b", type=int, metavar="BITS", help="And back-offs. Default: as -q.")
    add("-a", type=int, metavar="BITS", help="For a trie: take up to this many off pointers.")
    add("-p", type=float, default=1.5, metavar="X", help="For probing: buckets for each n-gram.")
    add("-v", action="store_true", help="Leave the words out.")
    add("-S", type=size, dest="memory", metavar="SIZE", help=_MEMORY)
    add("-T", "-t", type=_folder, dest="temp", metavar="DIR")
    add("-w", choices=["mmap", "after"], help=_NO_EFFECT)
    add("-s", action="store_true", help="Accepted, but a model without <s> or </s> is refused.")
    add("-i", action="store_true", help="Accepted, but a probability above 1 is refused.")
    return flags


@click.command("build_binary", **_UNPARSED)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def build_binary(arguments: tuple[str, ...]) -> None:
    """Write a KenLM binary, with the flags of KenLM's build_binary."""
    parser = _build_binary_flags()
    flags = parser.parse_intermixed_args(arguments)
    if flags.names[:-2] not in ([], ["probing"], ["trie"]) or len(flags.names) < 2:
        parser.error("give [probing|trie], an ARPA file and the binary to write")
    is_trie = flags.names[:-2] == ["trie"]
    bits = [] if flags.q is None else [flags.q, flags.q if flags.b is None else flags.b]
    if (bits and not is_trie) or (flags.b is not None and not bits):
        parser.error("-q goes with trie, and -b with -q")
    if not all(2 <= n <= 25 for n in bits) or (flags.a or 0) < 0 or not 1 < flags.p <= 100:
        parser.error("-q and -b take 2 to 25, -a takes 0 or more, and -p is above 1, up to 100")
    from tallygram.formats.kenlm.layout import BinaryKind

    chopped = None if flags.a is None or not is_trie else min(flags.a, 255)
    probability, backoff = bits or (0, 0)
    packing = BinaryKind(is_trie, probability, backoff, chopped, flags.p, has_words=not flags.v)
    resources = given({"memory": flags.memory, "temp": flags.temp})
    tallygram.build(*flags.names[-2:], form=packing, force=True, progress=True, **resources)
