"""Scores some files, or writes their filtered copies. Either is one task of a cluster.

The blocks of all the files form one stream, so many small files are scored in one call, and one
large file on many threads.
"""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from tallygram.arrays import F64, offsets_of
from tallygram.errors import TallygramError, note
from tallygram.execution.progress import Advance
from tallygram.execution.tasks import grouped, parallel_map
from tallygram.files.outputs import hidden, write_whole
from tallygram.files.paths import STDIN, content, display_name, printable
from tallygram.filters.blocks import BlockCodec, Copy, DocumentBlock, write
from tallygram.filters.criteria import Criteria, Verdict
from tallygram.filters.outputs import new_output
from tallygram.filters.quantiles import Cuts
from tallygram.text.inputs import utf8
from tallygram.text.inputs.own_outputs import Receipt

_Result = TypeVar("_Result")
_STAMP_BYTES = 64


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, default=str).encode()).hexdigest()


@dataclass(frozen=True)
class Passes:
    criteria: Criteria
    codec: BlockCodec
    # Digests of what decides the scores, and of what decides the outputs.
    scoring: str
    settings: str
    # The folder of outputs, if there is one; if not, where the lone file's scores wait.
    folder: str | None
    scratch: str | None = None
    cuts: Cuts | None = None

    def has_scores(self, copy: Copy) -> bool:
        return content(self._scores_path(copy), _STAMP_BYTES) == self._stamp(copy)

    def scores(self, copy: Copy) -> F64:
        stored, width = content(self._scores_path(copy)), self.criteria.models
        values = stored[_STAMP_BYTES:-_STAMP_BYTES]
        if stored != self._sealed(copy, values):
            raise TallygramError(
                f"{display_name(self._scores_path(copy))} is damaged, or another job has changed "
                "it; delete it and run the command again"
            )
        return np.frombuffer(values, "<f8").reshape(-1, width)

    def _scores_path(self, copy: Copy) -> str:
        return os.path.join(self.scratch, "scores") if self.scratch else hidden(copy.path, "scores")

    def _stamp(self, copy: Copy) -> bytes:
        return digest(self.scoring, copy.source.size, copy.source.modified).encode()

    def _sealed(self, copy: Copy, values: bytes) -> bytes:
        return self._stamp(copy) + values + hashlib.sha256(values).hexdigest().encode()

    def score(self, copies: list[Copy], workers: int, advance: Advance) -> Counter[str]:
        """Write each file's scores beside its output."""

        def scored(batch: list[DocumentBlock]) -> list[F64]:
            scores = self.criteria.scores(self.codec.texts(batch))
            return [scores[start:end] for start, end in _bounds(batch)]

        tally = Counter[str]()
        for copy, results in _by_file(scored, map(self.codec.read, copies), workers, advance):
            scores = np.concatenate([scores for _, scores in results]).astype("<f8")
            write_whole(self._scores_path(copy), self._sealed(copy, scores.tobytes()))
            tally.update(documents=len(scores))
        return tally

    def select(self, copies: list[Copy], workers: int, advance: Advance) -> Counter[str]:
        """Write each file's output. With `cuts`, its scores are read instead of worked out."""
        known: dict[int, F64] = {}

        def read(copy: Copy) -> Iterator[DocumentBlock]:
            if self.cuts:
                known[copy.number] = self.scores(copy)
            return self.codec.read(copy)

        def judged(batch: list[DocumentBlock]) -> list[tuple[Verdict, Any]]:
            texts, places = self.codec.texts(batch), np.empty(0, np.int64)
            if self.cuts:
                rows = [(b.copy.number, b.before + np.arange(len(b.rows))) for b in batch]
                places = np.concatenate([self.cuts.starts[n] + each for n, each in rows])
                scores = np.concatenate([_scores_of(b, known[b.copy.number]) for b in batch])
            else:
                scores = self.criteria.scores(texts)
            verdict = self.criteria.verdict(texts, scores, places, self.cuts)
            parts = zip(batch, (verdict.part(*bounds) for bounds in _bounds(batch)), strict=True)
            return [(part, self.codec.encoded(block, part)) for block, part in parts]

        tally = Counter[str]()
        for copy, results in _by_file(judged, map(read, copies), workers, advance):
            self._write(copy, results, tally)
            known.pop(copy.number, None)
        return tally

    def _write(
        self, copy: Copy, results: Iterable[tuple[DocumentBlock, Any]], tally: Counter[str]
    ) -> None:
        pairs: list[str] = []

        def pieces() -> Iterator[Any]:
            for block, (verdict, piece) in results:
                tally["documents"] += len(block.rows)
                tally["kept"] += int(np.count_nonzero(verdict.is_kept))
                numbered = enumerate(verdict.spans, block.before + 1)
                pairs.extend(_pair(copy, record, span) for record, span in numbered if span)
                yield piece

        def receipt(size: int) -> Receipt:
            path, read, modified, _ = copy.source
            return Receipt(self.settings, read, size, self._height(copy), path, modified)

        with new_output(copy.path, copy.source, receipt) as file:
            write(copy, pieces(), file)
            if copy.path == STDIN:
                for pair in pairs:
                    note(pair.rstrip())
            elif self.criteria.index is not None:
                write_whole(hidden(copy.path, "overlaps"), "".join(pairs).encode())
        tally["overlapping"] += len(pairs)

    def _height(self, copy: Copy) -> int:
        """From how far above the output a walk leaves it out.

        That is from above a folder of outputs, and for a lone file, from where its source is met.
        """
        if self.folder is not None:
            return copy.path.removeprefix(self.folder).replace(os.sep, "/").count("/")
        parents, source = Path(copy.path).parents, Path(copy.source.path)
        shared = (n for n, parent in enumerate(parents) if source.is_relative_to(parent))
        return next(shared, len(parents))


def _scores_of(block: DocumentBlock, scores: F64) -> F64:
    if block.before + len(block.rows) > len(scores):
        name = display_name(block.copy.source.path)
        raise TallygramError(f"{name} has changed since it was scored; run the command again")
    return scores[block.before : block.before + len(block.rows)]


def _pair(copy: Copy, record: int, span: Any) -> str:
    place = {"file": printable(display_name(copy.source.path)), "record": record}
    return json.dumps(span._asdict() | place, ensure_ascii=False) + "\n"


def _bounds(batch: list[DocumentBlock]) -> Iterable[tuple[int, int]]:
    return pairwise(offsets_of([len(block.rows) for block in batch]).tolist())


def _by_file(
    work: Callable[[list[DocumentBlock]], list[_Result]],
    files: Iterable[Iterator[DocumentBlock]],
    workers: int,
    advance: Advance,
) -> Iterator[tuple[Copy, Iterator[tuple[DocumentBlock, _Result]]]]:
    """`work` gives a result for each block of a batch."""

    def results() -> Iterator[tuple[DocumentBlock, _Result]]:
        batches = grouped(chain.from_iterable(files), lambda b: b.size + 256, utf8.BLOCK_BYTES)
        for batch, done in parallel_map(lambda batch: (batch, work(batch)), batches, workers):
            yield from zip(batch, done, strict=True)
            advance(sum(len(block.rows) for block in batch))

    return groupby(results(), lambda result: result[0].copy)
