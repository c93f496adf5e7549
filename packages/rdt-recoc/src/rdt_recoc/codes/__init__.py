"""Reinforced error-correcting output codes: the encoder, its training, and search among codes."""
