"""Makes a model with the numbers of an ARPA file, a KenLM trie or another model."""

from collections.abc import Iterable, Iterator

from tallygram.building.output import ModelOutput
from tallygram.errors import TallygramError, warn
from tallygram.execution.progress import progress_bar
from tallygram.files.paths import absolute, display_name, open_input
from tallygram.formats.arpa.reader import ArpaReader
from tallygram.formats.kenlm.reader import BinaryFile
from tallygram.formats.kenlm.trie_levels import converted
from tallygram.kinds import Kind, kind_of
from tallygram.model.file.container import ModelFile
from tallygram.model.file.writer import Draft
from tallygram.model.query.levels import FROM_ELSEWHERE, draft_of
from tallygram.model.query.predictor import Predictor
from tallygram.model.query.suffixes import with_filler_scores
from tallygram.model.trie.assembly import Assembly
from tallygram.model.trie.scored_levels import Scored
from tallygram.options import Tokenizing
from tallygram.text.inputs.utf8 import Encoding
from tallygram.text.tokenizers.tokenizer import Tokenizer
from tallygram.text.vocabulary import Vocabulary


def convert(
    path: str, order: int | None, tokenizing: Tokenizing, encoding: str, output: ModelOutput
) -> Predictor:
    if (kind := kind_of(absolute(path))) is Kind.MODEL:
        model = ModelFile.open(path)
        output.check_holds(model.method.name)
        draft = draft_of(model, _checked(order, model.order, model.name))
        return output.write(draft._replace(tokenizer=model.tokenizer.changed(**tokenizing)))
    tokenizer, decoding = Tokenizer("whitespace").changed(**tokenizing), Encoding(encoding)
    output.check_carries(tokenizer)
    levels: Iterable[Scored]
    if kind is Kind.KENLM:
        file = BinaryFile.open(path)
        order = _checked(order, len(file.ngrams), path)
        vocabulary, levels = converted(output.space, file, order, encoding)
    else:
        vocabulary, levels = _from_arpa(path, decoding, order, output)
    return output.write(Draft(vocabulary, levels, tokenizer, FROM_ELSEWHERE.copy))


def _from_arpa(
    path: str, encoding: Encoding, order: int | None, output: ModelOutput
) -> tuple[Vocabulary, Iterator[Scored]]:
    space, progress = output.space, output.resources.progress
    with open_input(path) as stream:
        reader = ArpaReader(stream, path, encoding, space)
        order = _checked(order, len(reader.sizes), path)
        probabilities, backoffs, fillers = reader.unigrams
        assembly = Assembly(space, probabilities.size, [probabilities, backoffs], fillers)
        with progress_bar("Reading", sum(reader.sizes[1:order]), " n-grams", progress) as advance:
            for rows in space.ahead(reader.higher_orders(order)):
                assembly.add(rows)
                advance(rows.words[0].size)
                del rows
    if assembly.repeats:
        warn(
            f"{display_name(path)} has {assembly.repeats:,} repeated n-grams; "
            "each one's first row is used"
        )
    return reader.vocabulary, with_filler_scores(space, reader.vocabulary, assembly)


def _checked(order: int | None, available: int, path: str) -> int:
    if order is not None and order > available:
        raise TallygramError(
            f"{display_name(path)} has order {available}, less than --order {order}"
        )
    return order or available
