"""The text's own tokens with a suffix array, as part of a store or alone."""
