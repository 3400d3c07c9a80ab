"""`Model`: scoring, prediction and generation, the same for every kind of model."""

import math
import os
import random
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from itertools import chain, repeat
from typing import Any, NamedTuple, Self, Unpack

import numpy as np

from tallygram.api.pickling import pickled
from tallygram.arrays import F64
from tallygram.errors import TallygramError, check_choice, check_range, warn
from tallygram.execution.budget import worker_count
from tallygram.execution.tasks import parallel_map
from tallygram.libraries import pa
from tallygram.model.query import completion, evaluation
from tallygram.model.query.blanks import Blank, best_candidates, best_words
from tallygram.model.query.contexts import context_tokens, scored_texts
from tallygram.model.query.draws import Sampling
from tallygram.model.query.evaluation import Evaluation
from tallygram.model.query.fillings import Filling
from tallygram.model.query.line_scores import warn_if_unknown
from tallygram.model.query.predictor import Predictor, TextScorer, TokenRows
from tallygram.model.query.surprisal import Surprisal, surprisal_batches, surprisals
from tallygram.model.smoothing.registry import described
from tallygram.options import PathLike, Reading, RowReading, Writing
from tallygram.text.inputs import utf8
from tallygram.text.inputs.passages import Passage, as_documents, from_texts, string_batches
from tallygram.text.inputs.reader import Reader
from tallygram.text.inputs.sources import as_paths
from tallygram.text.strings import Strings, not_text
from tallygram.text.token_ids import tokens_of_ids
from tallygram.text.tokenizers.scanner import Tokens
from tallygram.text.tokenizers.tokenizer import SPLITS, Tokenizer
from tallygram.text.vocabulary import BOS, EOS, UNK


class TokenScore(NamedTuple):
    log10: float
    matched: int
    oov: bool


class Model:
    """A language model. Get one from `tallygram.load`, `tallygram.train` or `Store.build`."""

    def __init__(
        self,
        predictor: Predictor,
        path: str | None = None,
        reopen: Callable[[], "Model"] | None = None,
    ) -> None:
        self._predictor: Predictor | None = predictor
        self.path, self._reopen = path, reopen
        self.order, self.smoothing = predictor.order, predictor.smoothing
        self.tokenizer: Tokenizer = predictor.tokenizer
        is_verbatim, normalise = self.tokenizer.is_verbatim, self.tokenizer.normalise
        self._encode = str.encode if is_verbatim else lambda text: str.encode(normalise(text))

    @property
    def predictor(self) -> Predictor:
        if self._predictor is None:
            raise TallygramError("the model is closed")
        return self._predictor

    def score(self, text: str, bos: bool = True, eos: bool = True, context: str = "") -> float:
        """The log10 probability of the text as one sequence, or as going on from `context`."""
        if context:
            return math.fsum(self.token_scores(text, bos, eos, context)[0])
        try:
            encoded = self._encode(text)
        except (TypeError, AttributeError, UnicodeEncodeError) as error:
            raise not_text(error) from None
        return self._score_text(encoded, bos, eos)

    def token_scores(
        self, text: str, bos: bool = True, eos: bool = True, context: str = ""
    ) -> tuple[list[float], list[int], list[bool]]:
        """`full_scores` as three lists."""
        rows = list(self.token_rows(text, bos, eos, context))
        return [row[0] for row in rows], [row[1] for row in rows], [row[2] for row in rows]

    def token_rows(
        self, text: str, bos: bool = True, eos: bool = True, context: str = ""
    ) -> TokenRows:
        """`full_scores` as an iterator of plain tuples, which are quicker to make."""
        if context:
            _, scores = scored_texts(self.predictor, Strings.of([text]), bos, eos, context)
            return scores.rows(bos and self.predictor.uses_bos)
        try:
            encoded = self._encode(text)
        except (TypeError, AttributeError, UnicodeEncodeError) as error:
            raise not_text(error) from None
        return self._score_tokens(encoded, bos, eos)

    @cached_property
    def _score_text(self) -> TextScorer[float]:
        return self.predictor.text_scorer()

    @cached_property
    def _score_tokens(self) -> TextScorer[TokenRows]:
        return self.predictor.token_scorer()

    def score_batch(
        self,
        texts: Iterable[str],
        workers: int | None = None,
        bos: bool = True,
        eos: bool = True,
        context: str = "",
    ) -> F64:
        """`score` for each text of a list, an iterable or an Arrow column. A null scores NaN."""
        predictor = self.predictor

        def score(batch: tuple[Strings, np.ndarray | None]) -> F64:
            strings, nulls = batch
            _, scores = scored_texts(predictor, strings, bos, eos, context)
            sums = evaluation.totals(scores.log10, scores.bounds, np.float64)
            return sums if nulls is None else np.where(nulls, np.nan, sums)

        batches = string_batches(texts, utf8.BLOCK_BYTES)
        return np.concatenate([np.empty(0), *parallel_map(score, batches, worker_count(workers))])

    def score_ids(
        self,
        sequences: Iterable[Any],
        workers: int | None = None,
        bos: bool = True,
        eos: bool = True,
    ) -> F64:
        """`score_batch` for sequences of the tokenizer's own ids, as `count_ids` takes them."""
        predictor = self.predictor

        def score(tokens: Tokens) -> F64:
            scores = predictor.score(tokens, bos, eos)
            return evaluation.totals(scores.log10, scores.bounds, np.float64)

        batches = tokens_of_ids(sequences, self.tokenizer)
        return np.concatenate([np.empty(0), *parallel_map(score, batches, worker_count(workers))])

    def full_scores(
        self, text: str, bos: bool = True, eos: bool = True, context: str = ""
    ) -> list[TokenScore]:
        """For each token and </s>: its log10, the length of the n-gram matched, and if unknown."""
        rows = self.token_rows(text, bos, eos, context)
        return list(map(tuple.__new__, repeat(TokenScore), rows))  # skips a Python constructor

    def explain(
        self, text: str, bos: bool = True, eos: bool = True, context: str = ""
    ) -> list[dict[str, Any]]:
        """`full_scores` with each token, the n-gram that matched and the back-offs paid."""
        predictor, details = self.predictor, []
        history = [BOS] if bos and predictor.uses_bos else []
        given = context_tokens(self.tokenizer, context)[-self.order :] if context else []
        history += [token if predictor.knows(token) else UNK for token in given]
        tokens, scores = scored_texts(predictor, Strings.of([text]), bos, eos, context)
        rows = map(TokenScore._make, scores.rows(bos and predictor.uses_bos))
        for token, score in zip([*tokens.words.tolist(), EOS], rows, strict=False):
            paid = predictor.explain(history, score.matched)
            history = [*history[-self.order :], UNK if score.oov else token]
            details.append(
                {
                    "token": token,
                    **score._asdict(),
                    "ngram": " ".join(history[len(history) - score.matched :]),
                    "backoffs": [{"history": " ".join(h), "log10": cost} for h, cost in paid],
                }
            )
        return details

    def surprisal(
        self, texts: str | Iterable[str], split: str | None = None, bos: bool = True
    ) -> list[Surprisal]:
        """A row for each word between spaces, of one text or many: the bits of all its tokens."""
        rows, before = list[Surprisal](), 0
        for strings, _ in string_batches(as_documents(texts), utf8.BLOCK_BYTES):
            lines, *others = surprisals(self.predictor, strings, split, bos)
            columns = (column.tolist() for column in (lines + before, *others))
            rows += map(Surprisal, *columns)
            before += len(strings)
        return rows

    def surprisal_file(
        self,
        file: PathLike,
        split: str | None = None,
        bos: bool = True,
        join_rows: str | None = None,
        **reading: Unpack[RowReading],
    ) -> Any:
        """`surprisal` for a file's lines, or a table's rows with their other columns.

        `join_rows` names a column, and rows with the same value in it are read as one text.
        Gives an Arrow `RecordBatchReader`: loop over it, or call `read_all` or `read_pandas`.
        """
        batches = surprisal_batches(
            self.predictor, os.fspath(file), split, bos, join_rows, **reading
        )
        first = next(batches)
        return pa.RecordBatchReader.from_batches(first.schema, chain([first], batches))

    def perplexity(
        self, texts: str | Iterable[str], split: str | None = None, workers: int | None = None
    ) -> float | None:
        """Over all the tokens of one document or many. None if there are no tokens."""
        return self.evaluate(texts, split, workers).perplexity

    def evaluate(
        self, texts: str | Iterable[str], split: str | None = None, workers: int | None = None
    ) -> Evaluation:
        """Perplexity with and without unknown words, and the numbers of both kinds of token."""
        tokenizer = self._splitting(split)
        passages = from_texts(as_documents(texts), tokenizer)
        return self._pooled(passages, tokenizer, workers)

    def evaluate_files(
        self,
        inputs: PathLike | Iterable[PathLike],
        split: str | None = None,
        workers: int | None = None,
        **reading: Unpack[Reading],
    ) -> Evaluation:
        """`evaluate` on any input that `count` reads."""
        tokenizer = self._splitting(split)
        reader = Reader.of(tokenizer, **reading)
        return self._pooled(reader.read_all(as_paths(inputs)), tokenizer, workers)

    def perplexity_batch(
        self, texts: Iterable[str], split: str | None = None, workers: int | None = None
    ) -> F64:
        """Each document's own perplexity; NaN for a null or one with no tokens."""
        tokenizer = self._splitting(split)
        passages = from_texts(texts, tokenizer, blank_if_empty=False)
        sums = evaluation.document_sums(self.predictor, tokenizer, passages, worker_count(workers))
        return np.concatenate([np.empty(0), *(batch.perplexities() for batch in sums)])

    def _splitting(self, split: str | None) -> Tokenizer:
        if split is None:
            return self.tokenizer
        check_choice("split", split, SPLITS)
        return replace(self.tokenizer, split=split)

    def _pooled(
        self, passages: Iterable[Passage], tokenizer: Tokenizer, workers: int | None
    ) -> Evaluation:
        sums = evaluation.document_sums(self.predictor, tokenizer, passages, worker_count(workers))
        result = evaluation.pooled(sums)
        if not (method := described(self.smoothing)).gives_probabilities:
            warn(
                f"{method.label.lower()}'s scores are not probabilities, "
                "so this is not a true perplexity"
            )
        warn_if_unknown(self.tokenizer, result.oov, result.tokens)
        return result

    def next_words(
        self, context: str = "", top: int | None = 10, bos: bool = True, starts_with: str = ""
    ) -> list[tuple[str, float]]:
        """The likeliest next tokens with their probabilities; all that can follow if no `top`."""
        return completion.next_words(self.predictor, context, top, bos, starts_with)

    def fill(
        self,
        text: str,
        top: int | None = 10,
        *,
        starts_with: str = "",
        candidates: str | Iterable[str] | None = None,
        words_only: bool = False,
        bos: bool = True,
        eos: bool = True,
    ) -> list[Filling]:
        """The tokens for the * in the text, by the probability of the whole; all if no `top`.

        With `candidates` it ranks only those, which may be phrases.
        """
        blank = Blank.of(text, self.tokenizer, bos, eos)
        if candidates is None:
            return best_words(self.predictor, blank, top, starts_with, words_only)
        if words_only:
            raise TallygramError("give either --candidates or --words-only, not both")
        return best_candidates(self.predictor, blank, candidates, top, starts_with)

    def token_text(self, token: str) -> str:
        """A subword piece as the text that it adds, so " a" for Ġa. Any other token is itself."""
        return self.tokenizer.pieces.text(token) if self.tokenizer.definition else token

    def generate(
        self,
        prompt: str = "",
        *,
        sentences: int = 1,
        max_tokens: int = 200,
        seed: int | None = None,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        bos: bool = True,
        separator: str = " ",
    ) -> str:
        """The prompt, continued to the end of its sentence and then by further ones.

        `max_tokens` bounds each sentence. The same seed gives the same text.
        """
        check_range("sentences", sentences, 1)
        check_range("max-tokens", max_tokens, 0)
        sampling = Sampling(temperature, top_k, 1.0 if top_p is None else top_p)
        state = np.array([random.Random(seed if seed is None else int(seed)).getrandbits(63)])
        texts = []
        for _ in range(sentences):
            texts.append(
                completion.continued(self.predictor, prompt, bos, max_tokens, sampling, state)
            )
            prompt, bos = "", True
        return separator.join(filter(None, texts))

    def at_order(self, order: int) -> "Model":
        """A view that ignores the longer n-grams.

        For some methods it is a proper distribution, but not the one of a build at this order.
        """
        check_range("order", order, 1, self.order)
        if order == self.order:
            return self
        lower = Model(self.predictor.at_order(order), self.path)
        if described(self.smoothing).lower_orders_differ:
            warn(
                f"this is the model of order {self.order} without its longer n-grams; one built at "
                f"order {order} would give other probabilities, and usually better ones"
            )
        return lower

    def tokenize(self, text: str) -> list[str]:
        return self.tokenizer.tokenize(text)

    def info(self) -> dict[str, Any]:
        predictor = self.predictor
        markers = [BOS] * predictor.uses_bos + [EOS] * predictor.uses_eos
        return {
            "kind": "model",
            "path": self.path,
            "order": self.order,
            "smoothing": self.smoothing,
            **self.tokenizer.described(),
            "markers": markers,
            **predictor.info(),
        }

    def export(self, output: PathLike, **options: Unpack[Writing]) -> None:
        """Write ARPA text, compressed if the name ends in .gz, .bz2, .xz or .zst."""
        from tallygram.building.output import export_model

        export_model(self.predictor, os.fspath(output), options)

    def close(self) -> None:
        """The file is unmapped once calls under way in other threads have returned."""
        self._predictor = None
        for name in "_score_text", "_score_tokens":
            self.__dict__.pop(name, None)

    def __contains__(self, word: str) -> bool:
        return self.predictor.knows(word)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        if self._reopen is None:
            raise TallygramError(
                "a model pickles by its path, and this has none; build it to a file"
            )
        return pickled(self._reopen, self.predictor.checksum)

    def __repr__(self) -> str:
        where = "closed" if self._predictor is None else self.path or "temporary"
        return f"<Model {where}: order {self.order}, {self.smoothing}, tokenizer {self.tokenizer}>"
