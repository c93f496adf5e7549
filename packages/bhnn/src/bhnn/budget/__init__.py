"""Holding an agent to its budget, in use and in training."""
