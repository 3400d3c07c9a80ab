"""Compiles annotated functions with numba, and keeps their machine code between runs."""
