"""Writes an index. A shard is sorted and written each time the memory fills."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import numpy as np

from tallygram.errors import TallygramError
from tallygram.execution.budget import Budget
from tallygram.execution.progress import progress_bar
from tallygram.execution.resources import Resources
from tallygram.store.manifest import Totals
from tallygram.store.tables import are_words
from tallygram.text.inputs.passages import Passage
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.tokenizer import Tokenizer
from tallygram.text.vocabulary import Interner
from tallygram.text_index import layout
from tallygram.text_index.batches import Batch, read_batches
from tallygram.text_index.documents import SourceFiles
from tallygram.text_index.files import NAMES, SHARDS, TEXT, File, IndexFiles, IndexManifest, Names
from tallygram.text_index.layout import RESERVED, START, Shard, packed
from tallygram.text_index.suffix_sort import BYTES_PER_TOKEN, sort_suffixes
from tallygram.text_index.written_text import FrameWriter

# The vocabulary grows by doubling, and sorting keeps a few numbers for each word.
_VOCABULARY_COPIES = 3
_READER_BYTES = 24 << 20


def write_index(
    folder: Path,
    passages: Iterable[Passage],
    tokenizer: Tokenizer,
    skip_markers: bool,
    resources: Resources,
    earlier: str | None = None,
) -> IndexManifest:
    """Fills an empty folder. The text follows that of the index `earlier`, if one is given."""
    with (
        open(folder / SHARDS, "wb") as shards,
        open(folder / TEXT, "wb") as text,
        tempfile.TemporaryFile(dir=folder) as starts,
        progress_bar("Indexing", None, "tokens", resources.progress) as advance,
    ):
        writer, frames = _Writer(shards, starts, resources.budget), FrameWriter(text)
        if earlier is not None:
            files = IndexFiles.open(earlier)
            try:
                writer.carry_on(files)
                if files.text is not None:
                    frames.carry_on(files.text)
            finally:
                files.check_unchanged()
        for batch in read_batches(
            passages,
            tokenizer,
            writer.interner.add,
            skip_markers=skip_markers,
            longest=writer.capacity,
            workers=resources.budget.workers,
            as_written=not tokenizer.definition,  # subwords keep their own spacing
        ):
            writer.add(batch)
            frames.add(batch.frames)
            advance(len(batch.ids))
        writer.flush()
        writer.append_documents()
        frame_count = frames.finish()
    manifest = writer.finish(str(folder), tokenizer, frame_count)
    manifest.write(str(folder))
    return manifest


class _Writer:
    def __init__(self, file: IO[bytes], starts: IO[bytes], budget: Budget) -> None:
        """`starts` is scratch for where the documents start, since there may be billions."""
        spare = budget.usable - budget.workers * _READER_BYTES
        self.interner = Interner(RESERVED)
        self.capacity = min(spare * 2 // 3 // BYTES_PER_TOKEN, layout.MOST_TOKENS)
        self._most_name_bytes = spare // 3 // _VOCABULARY_COPIES
        self._file, self._starts, self._workers = file, starts, budget.workers
        self._ids, self._size = np.empty(self.capacity, np.int32), 0
        self._shards: list[Shard] = []
        self._counts = np.zeros(0, np.int64)
        self._sources: list[Strings] = []
        self._firsts: list[np.ndarray] = []
        self._prose_tokens = 0
        self._tokens = self._records = self._documents = self._longest = self._source_bytes = 0

    def carry_on(self, files: IndexFiles) -> None:
        """Begin with all of an earlier index, whose shards need no sorting again."""
        manifest, names = files.manifest, files.names
        self._file.write(files.shards.data[: layout.table_of(manifest.shards)[1]].data)
        self._starts.write(files.documents.first_tokens.data)
        self.interner.add(names.words)
        self._shards, self._counts = [*manifest.shards], files.shards.word_counts()
        self._sources, self._firsts = [names.sources.names], [np.array(names.sources[1:])]
        self._tokens, self._documents = manifest.totals.tokens, manifest.totals.documents
        self._records, self._longest = manifest.documents, manifest.longest
        self._prose_tokens = manifest.prose_tokens

    def add(self, batch: Batch) -> None:
        if batch.passage.is_first:
            self._note_documents(batch)
        if self.interner.nbytes + self._source_bytes > self._most_name_bytes:
            raise TallygramError(
                f"the {self.interner.size:,} distinct tokens so far, with the sources' names, have "
                "outgrown their share of the memory; give more --memory"
            )
        self._tokens += len(batch.ids)
        self._prose_tokens += batch.prose_tokens
        self._documents += batch.passage.new_documents
        self._longest = max(self._longest, int(np.diff(batch.bounds).max(initial=0)))
        start = 0
        while True:
            room = self.capacity - self._size
            end = int(batch.bounds[batch.bounds.searchsorted(start + room, "right") - 1])
            self._ids[self._size : self._size + end - start] = batch.ids[start:end]
            self._size, start = self._size + end - start, end
            if end == len(batch.ids):
                return
            self.flush()

    def _note_documents(self, batch: Batch) -> None:
        if len(opening := np.flatnonzero(batch.records == 1)):
            names = Strings.of(map(batch.name, opening.tolist()))
            has_records = np.full(len(opening), not batch.passage.are_files)
            firsts = np.array([self._records + opening, has_records])
            self._sources.append(names)
            self._firsts.append(firsts)
            self._source_bytes += names.data.nbytes + names.offsets.nbytes + firsts.nbytes
        self._starts.write((self._tokens + batch.bounds[batch.documents[:-1]]).data)
        self._records += len(batch.records)

    def append_documents(self) -> None:
        self._file.write(bytes(layout.documents_offset(self._shards) - self._file.tell()))
        self._starts.seek(0)
        shutil.copyfileobj(self._starts, self._file)

    def flush(self) -> None:
        if self._size == 0:
            if self._shards:
                return
            raise TallygramError("the input has no text to index")
        ids, shard = self._ids[: self._size], Shard(self._size, self.interner.size)
        self._file.writelines(block.data for block in packed(ids, shard.token_bits))
        suffixes, starts = sort_suffixes(ids, shard, self._workers)
        for values in suffixes, starts:
            self._file.writelines(block.data for block in packed(values, shard.position_bits))
        self._file.write(layout.SPARE)
        self._counts = np.pad(self._counts, (0, shard.words - len(self._counts))) + np.diff(starts)
        self._shards.append(shard)
        self._size = 0

    def finish(self, folder: str, tokenizer: Tokenizer, frames: int) -> IndexManifest:
        words, firsts = self.interner.words, np.concatenate(self._firsts, axis=1)
        sources = SourceFiles(Strings.joined(self._sources), firsts[0], firsts[1] != 0)
        Names(words, sources).write(f"{folder}/{NAMES}")
        totals = Totals(
            words=int(self._counts[are_words(words, tokenizer.non_words)].sum()),
            tokens=self._tokens,
            sentences=int(self._counts[START]),
            documents=self._documents,
        )
        files = [File.of(folder, name) for name in (SHARDS, NAMES, TEXT)]
        return IndexManifest(
            tokenizer,
            totals,
            self._longest,
            self._shards,
            files,
            self._records,
            frames,
            self._prose_tokens,
        )
