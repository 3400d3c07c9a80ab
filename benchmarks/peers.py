"""Usage: peers.py NAME ARGUMENT... Runs one of the plain scripts that tallygram is timed beside."""

import json
import os
import sys
from multiprocessing import Pool
from typing import Any


def connect() -> Any:
    import duckdb

    return duckdb.connect(config={"memory_limit": "2GB", "preserve_insertion_order": False})


def words(order: int) -> str:
    return ", ".join(f"tokens[{place}] AS w{place}" for place in range(1, order + 1))


def shard_fields(shards: str, order: int) -> str:
    return f"""SELECT string_split(line, '\t') AS fields
        FROM read_csv('{shards}/{order}-*.gz', columns = {{line: 'VARCHAR'}},
            delim = '\x01', quote = '', escape = '', header = false, auto_detect = false)"""


def duckdb_count(text: str, folder: str) -> None:
    os.mkdir(folder)
    connection = connect()
    connection.execute(
        """CREATE TABLE sentences AS SELECT string_split('<s> ' || line || ' </s>', ' ') AS t
        FROM read_csv(?, columns = {line: 'VARCHAR'}, delim = '\t', quote = '', escape = '',
            header = false, auto_detect = false)""",
        [text],
    )
    for order in range(1, 6):
        columns = ", ".join(f"t[i + {place}] AS w{place + 1}" for place in range(order))
        connection.execute(
            f"""COPY (
                SELECT {columns}, count(*) AS count
                FROM (SELECT t, unnest(range(1, len(t) - {order - 2})) AS i FROM sentences)
                GROUP BY ALL ORDER BY ALL
            ) TO '{folder}/{order}.parquet' (COMPRESSION zstd)"""
        )


def duckdb_google(shards: str, folder: str, *orders: str) -> None:
    os.mkdir(folder)
    connection = connect()
    for order in map(int, orders):
        names = ", ".join(f"w{place}" for place in range(1, order + 1))
        connection.execute(
            f"""COPY (
                SELECT {words(order)}, entry[1]::INTEGER AS year,
                    sum(entry[2]::BIGINT)::BIGINT AS count, sum(entry[3]::BIGINT)::BIGINT AS volumes
                FROM (
                    SELECT
                        string_split(
                            replace(replace(fields[1], '_START_', '<s>'), '_END_', '</s>'), ' '
                        ) AS tokens,
                        string_split(unnest(fields[2:]), ',') AS entry
                    FROM ({shard_fields(shards, order)})
                )
                GROUP BY ALL ORDER BY ALL
            ) TO '{folder}/years{order}.parquet' (COMPRESSION zstd);
            COPY (
                SELECT {names}, sum(count)::BIGINT AS count FROM '{folder}/years{order}.parquet'
                GROUP BY ALL ORDER BY ALL
            ) TO '{folder}/ngrams{order}.parquet' (COMPRESSION zstd)"""
        )


def duckdb_google_totals(shards: str, output: str) -> None:
    """Of 3-grams, without their years."""
    connection = connect()
    connection.execute(
        f"""COPY (
            SELECT {words(3)}, sum(count)::BIGINT AS count FROM (
                SELECT string_split(fields[1], ' ') AS tokens,
                    list_sum([split_part(entry, ',', 2)::BIGINT FOR entry IN fields[2:]]) AS count
                FROM ({shard_fields(shards, 3)})
            )
            GROUP BY ALL ORDER BY ALL
        ) TO '{output}' (FORMAT parquet, COMPRESSION zstd)"""
    )


def read(store: str) -> None:
    import glob

    import pyarrow.parquet as pq

    for path in glob.glob(f"{store}/ngrams*/*.parquet"):
        with pq.ParquetFile(path) as file:
            file.read()


def nltk(train: str, test: str) -> None:
    from nltk.lm import KneserNeyInterpolated
    from nltk.lm.preprocessing import pad_both_ends, padded_everygram_pipeline
    from nltk.util import ngrams

    model = KneserNeyInterpolated(3)
    with open(train, encoding="utf-8") as lines:
        model.fit(*padded_everygram_pipeline(3, [line.split() for line in lines]))
    with open(test, encoding="utf-8") as lines:
        for line in lines:
            print(
                sum(
                    model.logscore(g[-1], g[:-1]) for g in ngrams(pad_both_ends(line.split(), 3), 3)
                )
            )


def small(train: str, test: str) -> None:
    """Our side of the comparison with NLTK."""
    import tallygram

    model = tallygram.train(train, order=3, tokenizer="whitespace")
    with open(test, encoding="utf-8") as lines:
        print(*model.score_batch(lines), sep="\n")


model: Any = None


def with_perplexity(line: bytes) -> str:
    record = json.loads(line)
    sentences = record["text"].split("\n")
    tokens = sum(sentence.count(" ") + 2 for sentence in sentences)
    record["perplexity"] = 10 ** (-sum(map(model.score, sentences)) / tokens)
    return json.dumps(record) + "\n"


def kenlm_filter(path: str, source: str, target: str, workers: str) -> None:
    import kenlm

    global model
    model = kenlm.Model(path)
    with Pool(int(workers)) as pool, open(source, "rb") as lines, open(target, "w") as output:
        output.writelines(pool.imap(with_perplexity, lines, 200))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
