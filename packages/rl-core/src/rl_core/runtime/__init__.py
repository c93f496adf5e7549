"""Plumbing that the four tools share. Importing any of it does not import torch."""
