"""Calls a running service as if it were a store and a model. It imports no kernel."""
