"""Decides what a job may use, and runs its tasks on threads or a cluster."""
