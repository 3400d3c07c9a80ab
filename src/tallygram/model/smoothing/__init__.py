"""Each method turns a trie of counts into two columns: a probability and a back-off per row."""
