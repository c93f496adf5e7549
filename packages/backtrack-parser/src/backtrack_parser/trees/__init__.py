"""Dependency trees as plain lists of heads."""
