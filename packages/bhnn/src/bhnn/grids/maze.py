"""A new random maze for each episode, and an oracle that knows the way (thesis, section 4.3.6)."""

import numba
import numpy as np
from gymnasium import spaces

from bhnn.envs.adapters import Flags, Floats, Indices, Observations, SimulationEnv, SimulationVectorEnv
from bhnn.grids.world import MOVES, World
from rl_core.runtime.errors import InputError
from rl_core.runtime.kernels import compiler
from rl_core.runtime.settings import check_number

_AROUND = np.indices((3, 3)).reshape(2, -1).T - 1


class Maze(World):
    """``size`` × ``size`` tiles of floor or wall, with one way between any two floor tiles.

    The start and the goal are different tiles whose row and column are both even.
    """

    def __init__(self, copies: int, size: int = 9) -> None:
        check_number("size", size, 3, 101, whole=True)
        if size % 2 == 0:
            raise InputError(f"a maze's size must be odd, not {size}")
        super().__init__(copies, size)
        self.observation_space = spaces.Dict(surroundings=spaces.MultiBinary(9), advice=spaces.Discrete(4))
        # These have a border, so that each tile has eight neighbours.
        self._walls = np.ones((copies, size + 2, size + 2), np.int8)
        self._advice = np.zeros_like(self._walls)
        self._bordered = (np.indices((size, size)).reshape(2, -1).T + 1) @ (size + 2, 1)
        self._around = _AROUND @ (size + 2, 1)

    def restart(self, copies: Indices, generator: np.random.Generator) -> None:
        across = (self.side + 1) // 2
        goals = generator.integers(across**2, size=len(copies))
        starts = (goals + generator.integers(1, across**2, len(copies))) % across**2
        self.cells[copies], self.goals[copies] = (
            2 * (crossing // across * self.side + crossing % across) for crossing in (starts, goals)
        )
        _carve(self._walls, self._advice, copies, self.goals, generator.random((len(copies), across**2)))

    def _tiles(self, copies: Indices | int, cells: Indices) -> Indices:
        return copies * (self.side + 2) ** 2 + self._bordered[cells]

    def exits(self, copies: Indices | int, cells: Indices) -> Flags:
        tiles = self._tiles(copies, cells)[:, None]
        return (self._walls.take(tiles + MOVES @ (self.side + 2, 1)) | self._walls.take(tiles)) == 0

    def observe(self) -> Observations:
        tiles = self._tiles(np.arange(len(self.cells)), self.cells)
        return {
            "surroundings": self._walls.take(tiles[:, None] + self._around),
            "advice": self._advice.take(tiles).astype(np.int64),
        }


@compiler(numba)
def _carve(all_walls: Indices, all_advice: Indices, copies: Indices, goals: Indices, draws: Floats) -> None:
    """Dig each maze depth first from its goal, so that the way back is the oracle's advice."""
    size = all_walls.shape[1] - 2
    crossings = draws.shape[1]
    open_moves = np.empty(4, np.int64)
    for number, copy in enumerate(copies):
        walls = all_walls[copy]
        advice = all_advice[copy]
        walls[:] = 1
        advice[:] = 0
        row = goals[copy] // size + 1
        column = goals[copy] % size + 1
        walls[row, column] = 0
        dug = 1
        while dug < crossings:
            count = 0
            for move in range(4):
                far_row = row + 2 * MOVES[move, 0]
                far_column = column + 2 * MOVES[move, 1]
                if 0 < far_row <= size and 0 < far_column <= size and walls[far_row, far_column]:
                    open_moves[count] = move
                    count += 1
            # At a dead end, go back by the advice.
            move = open_moves[int(draws[number, dug] * count)] if count else advice[row, column]
            for _ in range(2):
                row += MOVES[move, 0]
                column += MOVES[move, 1]
                if count:
                    walls[row, column] = 0
                    # Opposite moves differ in their last bit.
                    advice[row, column] = move ^ 1
            if count:
                dug += 1


class MazeEnv(SimulationEnv):
    rules = Maze


class MazeVectorEnv(SimulationVectorEnv):
    rules = Maze
