"""Corpora and their words, and the files that they are read from."""
