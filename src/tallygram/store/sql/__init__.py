"""Runs SQL on a store: its catalogue of views, its macros and its errors."""
