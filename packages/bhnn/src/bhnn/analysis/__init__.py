"""Running trained agents to learn about them: recordings, episodes and sweeps."""
