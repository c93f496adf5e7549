"""The worlds that routes run through: one protocol, which grids of halls and streets implement."""
