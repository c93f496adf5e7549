"""Layers, the optimiser, and where a network lives."""
