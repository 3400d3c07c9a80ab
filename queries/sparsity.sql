-- For each order: types, tokens, and the share seen only once.
--
-- Where nearly every n-gram is seen once, a table is as large as the text and predicts nothing
-- more. The share of tokens seen once is also Good-Turing's estimate of how much new text will
-- not be in the table.
SELECT
    n,
    count(*) AS types,
    sum(count)::BIGINT AS tokens,
    count_if(count = 1)::BIGINT AS seen_once,
    seen_once / types AS share_of_types_seen_once,
    seen_once / tokens AS share_of_tokens_seen_once
FROM ngrams
GROUP BY n
ORDER BY n
