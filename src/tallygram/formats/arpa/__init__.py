"""Reads and writes ARPA text."""
