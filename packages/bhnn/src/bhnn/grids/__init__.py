"""The thesis's grid worlds."""
