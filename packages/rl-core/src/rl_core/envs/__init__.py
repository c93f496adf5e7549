"""Gymnasium environments as an agent meets them: their spaces, and many copies in lockstep."""
