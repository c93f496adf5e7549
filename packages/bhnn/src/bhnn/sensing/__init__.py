"""What an agent can sense: which parts of an observation are free, and how the others are read."""
