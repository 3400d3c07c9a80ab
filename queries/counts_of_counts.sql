-- How many different n-grams were seen once, twice, and so on.
--
-- $n order = 1: the length of the n-grams
-- $top integer = 20: how many counts to show
-- $words_only boolean = false: leave out n-grams with punctuation or sentence markers
SELECT count, count(*) AS types, count(*) / sum(count(*)) OVER () AS share_of_types
FROM matching(wildcards($n), words_only := $words_only)
GROUP BY count
ORDER BY count
LIMIT $top
