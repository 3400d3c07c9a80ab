"""Turns passages into batches of whole sequences of word ids, with markers and documents."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tallygram.arrays import I32, I64, offsets_of
from tallygram.errors import TallygramError
from tallygram.execution.tasks import parallel_map
from tallygram.files.paths import display_name, printable
from tallygram.text.inputs.passages import Passage
from tallygram.text.markers import STOP
from tallygram.text.strings import Strings
from tallygram.text.token_stream import Tokenized, tokenized
from tallygram.text.tokenizers.tokenizer import Tokenizer
from tallygram.text.written_forms import entries_of
from tallygram.text_index.layout import END, MOST_TOKENS, START
from tallygram.text_index.written_text import Frame, frames_of


class Batch(NamedTuple):
    """Sequence i is `ids[bounds[i] : bounds[i + 1]]`.

    Document d has the sequences `documents[d]` to `documents[d + 1]`. It is record `records[d]`,
    counting from 1, of the file `name(d)`. A file of text is its own first record.
    """

    ids: I32
    bounds: I64
    documents: I64
    names: list[str]
    records: I64
    passage: Passage
    # How many sequences of its first document came in earlier batches.
    earlier: int
    # How the passage's tokens were written, if that was asked for.
    frames: list[Frame]
    prose_tokens: int

    def name(self, document: int) -> str:
        return self.names[min(document, len(self.names) - 1)]

    def places(self, sequences: I64) -> tuple[list[str], list[int | None], list[int]]:
        """Each one's file, its record if the file has records, and its number within that."""
        documents = self.documents.searchsorted(sequences, "right") - 1
        records = (
            [None] * len(documents) if self.passage.are_files else self.records[documents].tolist()
        )
        numbers = self.earlier + sequences - self.documents[documents] + 1
        return list(map(self.name, documents.tolist())), records, numbers.tolist()


def read_batches(
    passages: Iterable[Passage],
    tokenizer: Tokenizer,
    identify: Callable[[Strings], I32],
    *,
    workers: int,
    skip_markers: bool = True,
    longest: int = MOST_TOKENS,
    as_written: bool = False,
) -> Iterator[Batch]:
    """`identify` gives words their ids, none negative. No sequence may pass `longest` tokens."""

    def read(passage: Passage) -> tuple[Tokenized, list[Frame]]:
        text = tokenized(passage, tokenizer)
        return text, frames_of(entries_of(text, tokenizer)) if as_written else []

    unfinished: list[I32] = []
    last_name, last_record, sequences = "", 0, 0
    for text, frames in parallel_map(read, passages, workers):
        passage, ids = text.passage, text.stream(identify, START, END, skip_markers).ids
        ids = ids[ids != STOP]
        ends, held = np.flatnonzero(ids == END) + 1, sum(map(len, unfinished))
        if np.diff(ends, prepend=-held, append=len(ids)).max() > longest:
            raise TallygramError(
                f"{display_name(passage.origins[0].name)} has a sequence of over {longest:,} "
                "tokens, the most that one shard holds; give more --memory, or a finer --split"
            )
        whole = ids[:0]
        if len(ends):
            whole = np.concatenate([*unfinished, ids[: ends[-1]]])
            ids, unfinished = ids[ends[-1] :], []
        unfinished.append(ids)
        names = [printable(display_name(origin.name)) for origin in passage.origins]
        firsts = []
        for name in names:
            is_new_file = passage.is_first and (passage.are_files or name != last_name)
            last_name, last_record = name, 1 if is_new_file else last_record + passage.is_first
            firsts.append(last_record)
        following = len(passage.documents) - len(names)
        records = np.append(firsts, np.arange(following) + last_record + 1)
        documents = text.documents if len(records) > 1 else offsets_of([len(ends)])
        earlier = 0 if passage.is_first else sequences
        last_record, sequences = last_record + following, earlier + len(ends)
        bounds = np.append(0, ends + held)
        yield Batch(
            whole, bounds, documents, names, records, passage, earlier, frames, text.prose_tokens
        )
