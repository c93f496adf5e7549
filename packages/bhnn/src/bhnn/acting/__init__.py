"""A trained network in numpy, one episode at a time: quick to start, quick at a step, and without torch.

Each class follows the one of the same name in torch, as it behaves in use. A test holds the two equal.
"""
