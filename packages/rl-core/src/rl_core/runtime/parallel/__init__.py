"""Spreading work over threads, processes and machines."""
