"""Other programs' files of counts in, a store out."""

from collections.abc import Iterable

from tallygram.counting.destination import Destination
from tallygram.counting.imports.chunks import Importing
from tallygram.counting.imports.pipeline import ImportJob
from tallygram.counting.imports.selection import Selection
from tallygram.counting.pipeline import Survey
from tallygram.formats.counts.files import (
    WEB_1T_MARKERS,
    CountsReader,
    is_web_1t,
    without_web_1t_extras,
)
from tallygram.options import PathLike
from tallygram.text.inputs.sources import walk
from tallygram.text.inputs.word_lists import read_word_list
from tallygram.text.tokenizers import google
from tallygram.text.tokenizers.tokenizer import Tokenizer


def import_files(
    destination: Destination,
    paths: list[str],
    tokenizer: Tokenizer,
    reader: CountsReader,
    vocabulary: PathLike | Iterable[str] | None,
    words_only: bool,
    min_count: int,
) -> None:
    """`tokenizer` is for later queries; with `google`, tags and markers are understood."""
    survey = Survey.of(without_web_1t_extras(walk(paths)))
    if is_google := tokenizer.name == "google":
        markers = google.MARKERS
    else:
        markers = WEB_1T_MARKERS if is_web_1t(iter(survey.walk())) else {}
    listed = None if vocabulary is None else read_word_list(vocabulary, tokenizer)
    selection = Selection(markers, is_google, False, tokenizer, words_only, listed)
    destination.write(ImportJob(Importing(reader, selection), tokenizer, min_count, survey))
