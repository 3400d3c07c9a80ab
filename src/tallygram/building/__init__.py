"""Makes a model's levels from counts, an ARPA file or other models, and writes them."""
