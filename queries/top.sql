-- The most frequent n-grams of one order.
--
-- $n order = 1: the length of the n-grams
-- $top integer = 20: how many to show
-- $words_only boolean = false: leave out n-grams with punctuation or sentence markers
SELECT ngram, count, 1e6 * count / nullif((SELECT words FROM totals), 0) AS per_million
FROM matching(wildcards($n), words_only := $words_only)
ORDER BY count DESC, ngram
LIMIT $top
