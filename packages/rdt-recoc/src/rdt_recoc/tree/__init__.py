"""Reinforced decision trees: their structure, search and training, on numba kernels."""
