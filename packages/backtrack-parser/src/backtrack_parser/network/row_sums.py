"""The hidden layer's sum of rows, with its gradient.

This is `torch.nn.functional.embedding_bag`, several times faster because consecutive decisions share most
of their rows.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from backtrack_parser.decoding.policy import Floats, Integers
from backtrack_parser.kernel import vector_kernel


@vector_kernel
def _add_changes(table: Floats, rows: Integers, changes: Floats) -> None:
    for step in range(len(rows)):
        for column in range(rows.shape[1]):
            row, previous = rows[step, column], rows[step - 1, column]
            if step == 0:
                for unit in range(table.shape[1]):
                    changes[step, unit] += table[row, unit]
            elif row != previous:
                for unit in range(table.shape[1]):
                    changes[step, unit] += table[row, unit] - table[previous, unit]


@vector_kernel
def _accumulate(values: Floats) -> None:
    for step in range(1, len(values)):
        for unit in range(values.shape[1]):
            values[step, unit] += values[step - 1, unit]


@vector_kernel
def _spread(totals: Floats, rows: Integers, gradient: Floats) -> None:
    """Give each row the gradient of every run of steps that used it: a difference of running totals."""
    for column in range(rows.shape[1]):
        begin = 0
        for step in range(len(rows)):
            row = rows[step, column]
            if step + 1 == len(rows) or rows[step + 1, column] != row:
                for unit in range(gradient.shape[1]):
                    gradient[row, unit] += totals[step + 1, unit] - totals[begin, unit]
                begin = step + 1


def plain_row_sums(words: Tensor, symbols: Tensor, word_rows: Integers, symbol_rows: Integers) -> Tensor:
    """The same sums by torch, for a device that the kernels cannot reach."""
    of_words, of_symbols = (
        functional.embedding_bag(torch.as_tensor(rows), table, mode="sum")
        for rows, table in ((word_rows, words), (symbol_rows, symbols))
    )
    return of_words + of_symbols


class RowSums(torch.autograd.Function):
    """For each decision, the sum of its rows of the word table and of the symbol table."""

    @staticmethod
    def forward(
        ctx: Any, words: Tensor, symbols: Tensor, word_rows: Integers, symbol_rows: Integers
    ) -> Tensor:
        ctx.tables = (words.shape, word_rows), (symbols.shape, symbol_rows)
        sums = torch.zeros(len(word_rows), words.shape[1])
        _add_changes(words.detach().numpy(), word_rows, sums.numpy())
        _add_changes(symbols.detach().numpy(), symbol_rows, sums.numpy())
        _accumulate(sums.numpy())
        return sums

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        totals = torch.cat([torch.zeros_like(upstream[0][:1]), upstream[0]]).numpy()
        _accumulate(totals)
        gradients = [torch.zeros(shape) for shape, _ in ctx.tables]
        for gradient, (_, rows) in zip(gradients, ctx.tables, strict=True):
            _spread(totals, rows, gradient.numpy())
        return *gradients, None, None
