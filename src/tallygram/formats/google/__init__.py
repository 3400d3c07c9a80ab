"""Reads and writes Google Books' shards and totals."""
