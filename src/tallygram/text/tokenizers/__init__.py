"""Cuts documents into sequences of tokens."""
