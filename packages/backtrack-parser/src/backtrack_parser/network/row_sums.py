"""The hidden layer's sum of rows, with its gradient.

This is `torch.nn.functional.embedding_bag`. On a CPU the kernels here are several times faster, because
consecutive decisions share most of their rows.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from backtrack_parser.arrays import Floats, Integers
from backtrack_parser.kernel import vector_kernel


def sum_rows(words: Tensor, symbols: Tensor, word_rows: Integers, symbol_rows: Integers) -> Tensor:
    """Return, for each decision, the sum of its rows of the word table and of the symbol table.

    Args:
        word_rows: ``[decisions, word features]``.
        symbol_rows: ``[decisions, other features]``.
    """
    if words.is_cpu:
        return _RowSums.apply(words, symbols, word_rows.copy(), symbol_rows.copy())
    return _embedding_bag(words, word_rows) + _embedding_bag(symbols, symbol_rows)


def _embedding_bag(table: Tensor, rows: Integers) -> Tensor:
    return functional.embedding_bag(torch.tensor(rows, device=table.device), table, mode="sum")


class _RowSums(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, words: Tensor, symbols: Tensor, word_rows: Integers, symbol_rows: Integers
    ) -> Tensor:
        ctx.word_shape = words.shape
        ctx.symbol_shape = symbols.shape
        ctx.word_rows = word_rows
        ctx.symbol_rows = symbol_rows
        sums = torch.zeros(len(word_rows), words.shape[1])
        _add_changes(words.detach().numpy(), word_rows, sums.numpy())
        _add_changes(symbols.detach().numpy(), symbol_rows, sums.numpy())
        _accumulate(sums.numpy())
        return sums

    @staticmethod
    def backward(ctx: Any, *output_gradients: Tensor) -> tuple[Tensor, Tensor, None, None]:
        [sums_gradient] = output_gradients
        totals = torch.cat([torch.zeros_like(sums_gradient[:1]), sums_gradient]).numpy()
        _accumulate(totals)
        word_gradient = torch.zeros(ctx.word_shape)
        symbol_gradient = torch.zeros(ctx.symbol_shape)
        _add_gradients(totals, ctx.word_rows, word_gradient.numpy())
        _add_gradients(totals, ctx.symbol_rows, symbol_gradient.numpy())
        return word_gradient, symbol_gradient, None, None


@vector_kernel
def _add_changes(table: Floats, rows: Integers, changes: Floats) -> None:
    """Add how much each step's sum of rows differs from that of the step before."""
    for step in range(len(rows)):
        for column in range(rows.shape[1]):
            row = rows[step, column]
            previous = rows[step - 1, column]
            if step == 0:
                for unit in range(table.shape[1]):
                    changes[step, unit] += table[row, unit]
            elif row != previous:
                for unit in range(table.shape[1]):
                    changes[step, unit] += table[row, unit] - table[previous, unit]


@vector_kernel
def _accumulate(values: Floats) -> None:
    """Replace each row by the running total up to it."""
    for step in range(1, len(values)):
        for unit in range(values.shape[1]):
            values[step, unit] += values[step - 1, unit]


@vector_kernel
def _add_gradients(totals: Floats, rows: Integers, gradient: Floats) -> None:
    """Give each row the gradient of every run of steps that used it: a difference of running totals."""
    for column in range(rows.shape[1]):
        run_start = 0
        for step in range(len(rows)):
            row = rows[step, column]
            if step + 1 == len(rows) or rows[step + 1, column] != row:
                for unit in range(gradient.shape[1]):
                    gradient[row, unit] += totals[step + 1, unit] - totals[run_start, unit]
                run_start = step + 1
