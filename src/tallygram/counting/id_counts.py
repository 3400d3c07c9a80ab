"""Counts arrays of token ids as their text would be counted."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tallygram.counting.chunks import Counting
from tallygram.counting.destination import Destination
from tallygram.counting.jobs import Job
from tallygram.counting.pipeline import CountJob, Survey
from tallygram.store.manifest import Manifest
from tallygram.text.inputs.passages import from_texts
from tallygram.text.inputs.reader import Reader
from tallygram.text.strings import as_arrow
from tallygram.text.token_ids import tokens_of_ids
from tallygram.text.tokenizers.tokenizer import Tokenizer


@dataclass(frozen=True)
class _IdJob(CountJob):
    """No piece holds white space, so lines of them count as any tokenised text does."""

    tokenizer: Tokenizer = field(kw_only=True)

    def run(self, job: Job) -> Manifest:
        return replace(super().run(job), tokenizer=self.tokenizer)


def add_ids(
    to: Destination, sequences: Iterable[Any], tokenizer: Tokenizer, order: int, min_count: int
) -> None:
    def lines() -> Iterator[str]:
        space = pa.scalar(" ", pa.large_string())
        for words, bounds in tokens_of_ids(sequences, tokenizer):
            lists = pa.LargeListArray.from_arrays(as_arrow(bounds), words.arrow())
            joined = pc.binary_join(lists, space).to_pylist()
            yield from joined if tokenizer.keeps_blank_lines else filter(None, joined)

    spaced = Tokenizer("whitespace")
    counting, passages = Counting(Reader(spaced), order, False), from_texts(lines(), spaced)
    to.write(_IdJob(counting, min_count, Survey.of(()), passages, tokenizer=tokenizer))
