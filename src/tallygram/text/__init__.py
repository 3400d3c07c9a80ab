"""From files to tokens: readers, sentence splitting, tokenizers and vocabularies."""
