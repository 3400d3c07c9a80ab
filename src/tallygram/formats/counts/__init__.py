"""Reads and writes files of n-grams and their counts."""
