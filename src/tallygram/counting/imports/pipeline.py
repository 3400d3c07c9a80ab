"""The import job from end to end: count lines → runs → partitions → a store."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tallygram.counting.aggregation import Aggregated, aggregate
from tallygram.counting.imports.agreement import disagreement
from tallygram.counting.imports.chunks import Imported, Importing, import_chunk
from tallygram.counting.jobs import Job, Task, digest
from tallygram.counting.pipeline import Survey
from tallygram.counting.store_runs import table_runs
from tallygram.counting.wholeness import weights_agree
from tallygram.errors import TallygramError, warn
from tallygram.store.manifest import Manifest, Totals
from tallygram.store.parquet_search import NgramFinder
from tallygram.store.parts import TAGGED, TOTALS, YEARS
from tallygram.store.tables import Tables
from tallygram.text.tokenizers.tokenizer import Tokenizer


@dataclass(frozen=True)
class ImportJob:
    importing: Importing
    tokenizer: Tokenizer  # for later queries
    min_count: int
    survey: Survey
    # For Google Books: the store being added to, and the manifest's record of the import.
    stores: Sequence[Tables] = ()
    google: dict[str, Any] | None = None

    def fingerprint(self) -> str:
        generations = [tables.manifest.generation for tables in self.stores]
        listed = self.importing.selection.vocabulary
        settings = self.importing, listed and listed.tolist(), self.tokenizer, self.min_count
        return digest(settings, self.survey.fingerprint, generations, self.google)

    def run(self, job: Job) -> Manifest:
        dated, old = self.importing.dated, [tables.manifest for tables in self.stores]
        chunks = job.run("Importing", self._tasks(job), "B", self.survey.stored_bytes)
        orders = sorted(
            {n for c in chunks for n in c["orders"]} | {n for m in old for n in m.orders}
        )
        if not orders:
            raise TallygramError(
                "there is nothing to import: no counts, or none that the options keep"
            )
        scheme = YEARS if dated else TOTALS
        has_volumes = not self.tokenizer.lowercase  # one book may have both cases
        output = job.tables(
            orders, False, min_count=self.min_count, scheme=scheme, has_volumes=has_volumes
        )
        runs = [run for chunk in chunks for run in chunk["runs"]]
        runs += table_runs(job, self.stores, scheme, orders[-1])
        tables = aggregate(job, runs, replace(output, is_weighed=self.min_count == 1))
        files, sums = tables.files, tables.sums
        if self.importing.selection.keep_tags:
            runs = [run for chunk in chunks for run in chunk["tagged_runs"]]
            runs += table_runs(job, self.stores, TAGGED, orders[-1])
            tagged = aggregate(job, runs, replace(output, scheme=TAGGED), "tagged")
            files, sums = files + tagged.files, sums | tagged.sums
        google = self.google and self.google | {
            name: self.google.get(name, 0) + sum(chunk[name] for chunk in chunks)
            for name in ("tokens", "punctuation")
        }
        totals, year_totals = _totals(tables, google), google["totals"] if google else []
        is_complete = self.min_count == 1 and totals.tokens == sums.get("ngrams1")
        whole = is_complete and _is_whole(tables, orders)
        years = [year for chunk in chunks for year in chunk["years"]]
        years += [year for manifest in old for year in manifest.years or ()]
        sources = self.survey.described(self.stores) | {"markers": tables.markers}
        # One of Google's rows is many lines, which two chunks may share.
        if not google:
            left_out = Counter({f"with counts below {self.min_count}": tables.cut_rows})
            left_out = sum((Counter(chunk["left_out"]) for chunk in chunks), Counter()) + left_out
            sources["left_out"] = dict(sorted(left_out.items()))
        manifest = Manifest(
            orders=orders,
            tokenizer=self.tokenizer,
            totals=totals,
            whole=whole,
            closed=whole,
            markers=tables.has_markers,
            min_count=self.min_count,
            sums=sums,
            sources=sources,
            generation=job.generation,
            job=job.fingerprint,
            files=files,
            year_totals=year_totals if dated else [],
            years=[min(years), max(years)] if years else None,
            google=google,
        )
        if whole or not (found := disagreement(NgramFinder(Tables(job.staging, manifest)))):
            return manifest
        warn(
            f"the orders disagree: {found}. The counts are stored as given, and models allow for "
            "it, but check that the files are of one corpus and that none was given twice"
        )
        return replace(manifest, sources=sources | {"disagreement": found})

    def _tasks(self, job: Job) -> Iterator[Task[Imported]]:
        for number, chunk in enumerate(self.survey.chunks(job, self.importing.reader)):
            call = partial(import_chunk, chunk, self.importing, f"chunk-{number}", job.scratch)
            yield Task(f"chunk-{number}", call, chunk.stored_bytes)


def _is_whole(tables: Aggregated, orders: list[int]) -> bool:
    if not tables.has_markers or orders != list(range(1, len(orders) + 1)):
        return False
    sums = [tables.sums[f"ngrams{order}"] for order in orders]
    if len(sums) > 1 and sums[0] - sums[1] != tables.totals["sentences"]:
        return False
    return weights_agree(tables.weights)


def _totals(tables: Aggregated, google: dict[str, Any] | None) -> Totals:
    listed = Totals(**tables.totals)
    if google is None:
        return listed
    lines = google["totals"]
    unigrams, bigrams = (sum(c for n, _, c, _ in lines if n == order) for order in (1, 2))
    years = [{year for n, year, _, _ in lines if n == order} for order in (1, 2)]
    # A sentence has one bigram more than it has words.
    sentences = max(bigrams - unigrams, 0) if years[0] == years[1] else 0
    sentences = max(sentences, listed.sentences)
    tokens = max(unigrams, google["tokens"] - 2 * listed.sentences)
    return Totals(
        words=tokens - google["punctuation"],
        tokens=tokens + 2 * sentences * tables.has_markers,
        sentences=sentences,
        documents=sum(volumes for n, _, _, volumes in lines if n == 1),
    )
