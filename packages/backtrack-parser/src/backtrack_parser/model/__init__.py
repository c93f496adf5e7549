"""A trained model and its file."""

from backtrack_parser.model.model import (
    ALWAYS,
    PACKAGE,
    Layout,
    Model,
    lay_out,
    make_rules,
    numbered,
    read_model,
    relation,
    rounded,
    write_model,
)

__all__ = [
    "ALWAYS",
    "PACKAGE",
    "Layout",
    "Model",
    "lay_out",
    "make_rules",
    "numbered",
    "read_model",
    "relation",
    "rounded",
    "write_model",
]
