-- The n-grams that mark this corpus out from a --reference store.
--
-- Log-likelihood compares the two counts with the corpora's sizes in words (Rayson and Garside
-- 2000). The log ratio is log2 of the ratio of the rates, with 0.5 in place of a count of 0.
--
-- $n order = 1: the length of the n-grams
-- $direction more|less = more: those used more here than in the reference, or less
-- $min_count integer = 5: the least count, in the corpus that uses it more
-- $top integer = 20: how many to show
-- $words_only boolean = true: leave out punctuation and sentence markers
-- needs: reference
WITH sizes AS (
    SELECT
        nullif((SELECT words FROM totals), 0)::DOUBLE AS ours,
        nullif((SELECT words FROM reference.totals), 0)::DOUBLE AS theirs
),
counts AS (
    SELECT ngram, coalesce(here.count, 0) AS count, coalesce(there.count, 0) AS reference_count
    FROM matching(wildcards($n), words_only := $words_only) AS here
    FULL JOIN reference.matching(wildcards($n), words_only := $words_only) AS there USING (ngram)
)
SELECT
    ngram,
    count,
    reference_count,
    1e6 * count / ours AS per_million,
    1e6 * reference_count / theirs AS reference_per_million,
    g2(count, (count + reference_count) * ours / (ours + theirs))
    + g2(reference_count, (count + reference_count) * theirs / (ours + theirs)) AS log_likelihood,
    log2((greatest(count, 0.5::DOUBLE) / ours) / (greatest(reference_count, 0.5::DOUBLE) / theirs))
        AS log_ratio
FROM counts, sizes
WHERE CASE $direction
    WHEN 'more' THEN count >= $min_count AND count / ours > reference_count / theirs
    ELSE reference_count >= $min_count AND count / ours < reference_count / theirs
END
ORDER BY log_likelihood DESC, ngram
LIMIT $top
