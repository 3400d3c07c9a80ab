"""Reads and writes files, folders and object stores, whole and checked."""
