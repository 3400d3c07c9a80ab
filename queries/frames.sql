-- Phrase frames, such as "the * of the": n-grams that are alike but for one inner word.
--
-- A frame is listed if it has two fillers or more, and its commonest has min_per_million. Its count
-- and its fillers then take in all of them, however rare.
--
-- $n order = 4: the length of the frames, 3 or more
-- $min_per_million number = 10: the least rate of the commonest filler; 0 lists every frame
-- $top integer = 20: how many to show
-- $words_only boolean = true: leave out n-grams with punctuation or sentence markers
WITH common AS (
    SELECT DISTINCT unnest(range(2, $n)) AS gap, tokens
    FROM matching(wildcards($n), words_only := $words_only)
    WHERE count >= ceil($min_per_million * words_in(NULL::INTEGER[]) / 1e6)::BIGINT
),
frames AS (
    SELECT DISTINCT gap, tokens[:gap - 1] AS before, tokens[gap + 1:] AS after,
        tokens[1] AS w1, tokens[-1] AS word
    FROM common
),
-- No gap is at an end, so joining on the ends first spares most rows, and most files, the rest.
alike AS (
    SELECT gap, before, after, [*COLUMNS('^w\d+$')] AS tokens, count
    FROM (SELECT *, COLUMNS('^w' || $n || '$') AS word FROM query_table('ngrams' || $n))
    JOIN frames USING (w1, word)
),
filled AS (
    SELECT gap, before, after, tokens[gap] AS filler, count
    FROM alike
    WHERE CASE WHEN tokens[:gap - 1] = before AND tokens[gap + 1:] = after
        THEN NOT $words_only OR is_word(tokens[gap]) END
)
SELECT
    array_to_string(before || ['*'] || after, ' ') AS frame,
    sum(count)::BIGINT AS count,
    1e6 * sum(count) / words_in(NULL::INTEGER[]) AS per_million,
    count(*) AS fillers,
    arg_min(filler, (-count, filler)) AS commonest,
    max(count) AS commonest_count
FROM filled
GROUP BY before, after
HAVING fillers > 1
ORDER BY 2 DESC, frame
LIMIT $top
