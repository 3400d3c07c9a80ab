"""From count tables to one mapped file, and the scorer and sampler that read it."""
