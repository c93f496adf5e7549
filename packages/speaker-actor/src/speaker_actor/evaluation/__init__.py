"""Scoring a model, on one corpus or across its maps."""
