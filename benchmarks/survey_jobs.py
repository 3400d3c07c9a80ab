"""What the survey times. Each list is in an order in which later work finds what it needs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import tallygram.index
from service import Call, get, post
from survey_texts import WRITERS

# Commands that go through their input, whose size is that of the text.
BULK = [
    "count text.txt -o counts",
    *(f"count text.{ending} -o out --order 1" for ending in WRITERS),
    *(
        f"count text.txt -o out --order 1 --tokenizer {name}"
        for name in ("whitespace", "chars", "google", "spm:pieces.model", "hf:pieces.json")
    ),
    "count text.txt -o out --order 1 --split sentences --lowercase",
    "count text.conllu -o out --order 1 --layer lemma",
    "count years -o dated --year-pattern [0-9]{4}",
    "count years -o study --by-document --index",
    "merge counts other -o out",
    "prepare counts",
    "export counts -o counts.tsv",
    "export dated -o shards",
    "import counts counts.tsv -o out",
    "import google-books shards -o out",
    "build counts -o model.tgm",
    "build counts -o out.tgm --quantize 8",
    "build counts -o out.tgm --prune 0,0,1",
    "build counts -o out.tgm --smoothing stupid-backoff",
    "build model.tgm -o out.tgm --prune-entropy 1e-7",
    "train text.txt -o out.tgm",
    "train text.txt -o network.elman --model elman --epochs 1 --vocabulary-size 1000 --hidden 32",
    "mix model.tgm other.tgm -o out.tgm",
    "export model.tgm -o model.arpa",
    "export model.tgm -o out.binary --drop-tokenizer",
    "export model.tgm -o out.binary --drop-tokenizer --trie",
    "build model.arpa -o out.tgm",
    "lmplz -o 5 --discount_fallback --text text.txt --arpa out.arpa",
    "build_binary model.arpa out.binary",
    "score model.tgm text.txt",
    "score model.tgm text.txt --words",
    "score model.tgm text.txt --words --format json",
    "score counts text.txt",
    "perplexity model.tgm text.txt",
    "perplexity network.elman text.txt",
    "surprisal model.tgm text.txt",
    "surprisal model.tgm text.txt -o out.parquet",
    "filter model.tgm text.jsonl -o out.jsonl",
    "filter model.tgm text.parquet -o out.parquet --keep 50%",
    "tokenize model.tgm text.txt",
    "index text.txt -o index",
    "perplexity index text.txt",
    "overlap index text.txt",
    "concordance study * --top 0 -o out.parquet",
    "concordance study * --top 0",
    *(f"sql counts 'FROM ngrams5' -o out.{end}" for end in ("parquet", "csv", "tsv", "jsonl")),
    "lookup counts '* * * * *' --top 0",
    "embed counts -o vectors.bin --epochs 1",
    "verify counts",
    "verify model.tgm",
]
# Commands that give one answer.
SINGLE = [
    "info counts",
    "lookup other 'of the *'",
    "lookup counts '* of the'",
    "lookup index 'of the * *'",
    "trend dated 'the, of the'",
    "next model.tgm 'of the'",
    "fill model.tgm 'one * the'",
    "generate model.tgm --sentences 100 --seed 1",
    "concordance study 'of the' --sort R1",
    "similar vectors.bin the",
    "analogy vectors.bin he his she",
    *(f"sql study --query {name}" for name in ("bundles", "collocations", "frames", "groups")),
    *(f"sql study --query {name}" for name in ("counts_of_counts", "sparsity", "top", "zipf")),
    "sql study --query by_group --param phrase=the",
    "sql study --query collocates --param word=the",
    "sql study --query continuations --param prefix=the",
    "sql study --query preceding --param phrase=the",
    "sql study --query keyness --param n=3 --param target=file=190*",
    "sql dated --query by_year --param phrase=the",
    "sql dated --query first_appearance",
    "sql dated --query risers --param before=1900-1924 --param after=1925-1949",
]


def _model(method: str, path: str = "model.tgm") -> Any:
    return getattr(tallygram.load(path), method)


def _store(method: str, path: str = "counts") -> Any:
    return getattr(tallygram.open(path), method)


def _within(pattern: str, call: Callable[[str], Any]) -> Callable[[str], Any]:
    return lambda text: call(pattern.format(text))


def _continuations(query: Any, text: str) -> Any:
    return query("continuations", prefix=text).fetchall()


# Each makes a function of the text's lines.
BULK_CALLS: dict[str, Callable[[], Callable[[list[str]], Any]]] = {
    "count_texts": lambda: tallygram.count_texts,
    **{
        f"Model.{method}": partial(_model, method)
        for method in ("score_batch", "perplexity_batch", "evaluate", "surprisal")
    },
    "Index.overlap": lambda: tallygram.index.open("index").overlap,
}
# Each makes a function of a phrase of three plain words.
SINGLE_CALLS: dict[str, Callable[[], Callable[[str], Any]]] = {
    **{
        f"Model.{method}": partial(_model, method)
        for method in ("score", "full_scores", "explain", "perplexity", "next_words", "generate")
    },
    "Model.tokenize": partial(_model, "tokenize"),
    "Model.fill": lambda: _within("{} * the", _model("fill")),
    "Model.score, of an index": partial(_model, "score", "index"),
    "Model.score, of a store": lambda: tallygram.open("counts").model().score,
    "Store.count": partial(_store, "count"),
    "Store.count, from Parquet": partial(_store, "count", "study"),
    "Store.lookup": lambda: _within("{} *", _store("lookup")),
    "Store.query": lambda: partial(_continuations, _store("query")),
    "Store.trend": partial(_store, "trend", "dated"),
    "Store.concordance": partial(_store, "concordance", "study"),
    "Index.count": lambda: tallygram.index.open("index").count,
}
SERVED = "counts", "dated", "study", "model.tgm"
ROUTES: dict[str, Callable[[str], Call]] = {
    "/healthz": lambda _: get("", "/healthz"),
    "/api/info": lambda _: get("", "/api/info"),
    "/api/count": lambda text: post("", "/api/count", texts=[text], store="counts"),
    "/api/lookup": lambda text: get("", "/api/lookup", q=f"{text} *", store="counts"),
    "/api/queries": lambda text: get("", "/api/queries/continuations", prefix=text, store="counts"),
    "/api/trend": lambda text: get("", "/api/trend", q=text, store="dated"),
    "/api/concordance": lambda text: get("", "/api/concordance", q=text, store="study"),
    "/api/score": lambda text: post("", "/api/score", texts=[text], model="model"),
    "/api/next": lambda text: get("", "/api/next", context=text, model="model"),
    "/api/fill": lambda text: get("", "/api/fill", text=f"{text} * the", model="model"),
    "/api/generate": lambda text: post("", "/api/generate", prompt=text, model="model"),
}
