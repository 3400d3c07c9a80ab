"""A small recurrent network, to set beside the n-gram models."""
