"""Plumbing that the four tools share. Nothing here imports torch."""
