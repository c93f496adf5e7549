"""Readers for the files of rows that people have."""
