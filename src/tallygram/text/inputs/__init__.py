"""Reads files of every supported format as passages."""
