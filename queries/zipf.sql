-- N-grams by rank. Under Zipf's law, rank times count is about constant.
--
-- $n order = 1: the length of the n-grams
-- $top integer = 20: how many ranks to show
-- $words_only boolean = true: leave out n-grams with punctuation or sentence markers
WITH commonest AS (
    SELECT ngram, count
    FROM matching(wildcards($n), words_only := $words_only)
    ORDER BY count DESC, ngram
    LIMIT $top
)
SELECT
    row_number() OVER (ORDER BY count DESC, ngram) AS rank,
    ngram,
    count,
    1e6 * count / nullif((SELECT words FROM totals), 0) AS per_million,
    rank * count AS rank_times_count
FROM commonest
ORDER BY rank
