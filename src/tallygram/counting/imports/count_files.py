"""Imports other programs' files of counts."""

from dataclasses import replace

from tallygram.counting.destination import Destination
from tallygram.counting.imports.chunks import Importing
from tallygram.counting.imports.pipeline import ImportJob
from tallygram.counting.imports.selection import Selection
from tallygram.counting.pipeline import Survey
from tallygram.errors import check_range
from tallygram.formats.counts.columns import Columns
from tallygram.formats.counts.files import (
    WEB_1T_MARKERS,
    CountsReader,
    is_web_1t,
    without_web_1t_extras,
)
from tallygram.options import RowReading, TableOptions, Tokenizing, only
from tallygram.text.inputs.sources import walk
from tallygram.text.inputs.word_lists import read_word_list
from tallygram.text.tokenizers import google
from tallygram.text.tokenizers.tokenizer import Tokenizer


def import_files(destination: Destination, paths: list[str], options: TableOptions) -> None:
    min_count = check_range("min-count", options.get("min_count", 1), 1)
    defaults = {"tokenizer": "whitespace", "split": "lines"}
    tokenizer = Tokenizer.named(**only(Tokenizing, {**defaults, **options}))
    columns = Columns.of(options.get("ngram_column"), options.get("count_column"))
    reader = CountsReader.of(Tokenizer("whitespace"), **only(RowReading, options))
    vocabulary, words_only = options.get("vocabulary"), bool(options.get("words_only"))
    survey = Survey.of(without_web_1t_extras(walk(paths)))
    if is_google := tokenizer.name == "google":
        markers = google.MARKERS
    else:
        markers = WEB_1T_MARKERS if is_web_1t(iter(survey.walk())) else {}
    listed = None if vocabulary is None else read_word_list(vocabulary, tokenizer)
    selection = Selection(markers, is_google, False, tokenizer, words_only, listed)
    importing = Importing(replace(reader, columns=columns), selection)
    destination.write(ImportJob(importing, tokenizer, min_count, survey))
