"""The best tree for given scores of arcs (Chu and Liu, 1965; Edmonds, 1967)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.arrays import Doubles, Indices


class _Cycle(NamedTuple):
    """Nodes that chose one another as heads, and were merged into the first of them."""

    nodes: list[int]
    # For each word, the node that held it before the merging.
    owners: Indices
    # The arc that each of the nodes had chosen, as (dependent, head).
    arcs: list[tuple[int, int]]


def word_on_cycle(heads: list[int]) -> int:
    """Return a word, counting from 1, that is its own ancestor, or 0 if there is none."""
    # A walk up from each word marks those that it is the first to meet. If it meets its own mark, it loops.
    marks = [0] * (len(heads) + 1)
    for first in range(1, len(heads) + 1):
        word = first
        while word and not marks[word]:
            marks[word] = first
            word = heads[word - 1]
        if word and marks[word] == first:
            return word
    return 0


def best_tree(scores: NDArray[np.floating]) -> list[int]:
    """Return the heads of the tree with one root whose arcs have the highest sum. Arcs may cross.

    Args:
        scores: Finite, ``[words, 1 + words]``. Column 0 is for being the root, and column h for the head h.
    """
    n_words = len(scores)
    graph = np.full((n_words + 1, n_words + 1), -np.inf)
    graph[1:] = scores
    np.fill_diagonal(graph, -np.inf)
    heads = graph[1:].argmax(1).tolist()
    if heads.count(0) == 1 and not word_on_cycle(heads):
        return heads
    # If a root costs more than any arcs can earn, the best tree has only one (Stanojević and Cohen, 2021).
    graph[:, 0] -= 1 + n_words * float(np.ptp(scores))
    return _Contraction(graph).solve()


class _Contraction:
    """Each node takes its best head. A cycle is merged into one node, which then chooses again."""

    def __init__(self, graph: Doubles) -> None:
        self._graph = graph
        self._owners = np.arange(len(graph))
        # The two words that each entry of the graph stands for.
        self._dependents: Indices = np.indices(graph.shape)[0]
        self._heads = self._dependents.T.copy()
        self._chosen: dict[int, tuple[int, int]] = {}
        self._cycles: list[_Cycle] = []

    def solve(self) -> list[int]:
        for node in range(1, len(self._graph)):
            while cycle := self._choose(node):
                self._merge(cycle)
        # The arc into a merged node breaks its cycle at one member, and the others keep their own arcs.
        for nodes, owners, arcs in reversed(self._cycles):
            entering = self._chosen[nodes[0]]
            self._chosen.update(zip(nodes, arcs, strict=True))
            self._chosen[int(owners[entering[0]])] = entering
        return [self._chosen[word][1] for word in range(1, len(self._graph))]

    def _choose(self, node: int) -> list[int]:
        """Give a node its best arc, and return the cycle that this closes, if any."""
        head = int(self._graph[node].argmax())
        self._chosen[node] = (int(self._dependents[node, head]), int(self._heads[node, head]))
        # What is left in the row is the loss from taking another arc.
        self._graph[node] -= self._graph[node, head]
        path = [node]
        while head != node and head in self._chosen:
            path.append(head)
            head = int(self._owners[self._chosen[head][1]])
        return path if head == node else []

    def _merge(self, nodes: list[int]) -> None:
        self._cycles.append(_Cycle(nodes, self._owners.copy(), [self._chosen[node] for node in nodes]))
        first = nodes[0]
        self._owners[np.isin(self._owners, nodes)] = first
        tables = (self._graph, self._dependents, self._heads)
        # The merged node has the best of its members' arcs from each head, and then to each dependent.
        for oriented in (tables, tuple(table.T for table in tables)):
            best = np.array(nodes)[oriented[0][nodes].argmax(0)]
            for table in oriented:
                table[first] = table[best, np.arange(len(best))]
        self._graph[:, nodes[1:]] = -np.inf
        self._graph[first, first] = -np.inf
