"""N-grams of any length, from a suffix array of the text's tokens.

index = tallygram.index.build("books/", "books.index", split="sentences")
index.count("it was the best of times, it was the worst of times")
index.model().generate("It was")
"""

from tallygram.api.index import Index, build, load, open

__all__ = ["Index", "build", "load", "open"]
