"""The worlds that routes run through: one protocol, and the grid of halls that implements it."""
