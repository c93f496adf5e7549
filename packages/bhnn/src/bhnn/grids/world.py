"""What the grid worlds share: a walk to a goal, in many episodes at once."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from bhnn.envs.adapters import Flags, Floats, Indices, Observations

# Each action's change of (row, column): up, down, left, right.
MOVES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])
STEP_REWARD = -1.0
GOAL_REWARD = 20.0

_TILE = 16
_FLOOR, _WALL, _GOAL, _AGENT = (245, 245, 240), (60, 60, 70), (46, 160, 67), (31, 119, 180)


class World:
    """Episodes on a square grid. ``cells`` and ``goals`` ``[B]`` count along its rows."""

    observation_space: spaces.Dict
    prices: Mapping[str, float] | None = None

    def __init__(self, copies: int, side: int) -> None:
        self.side = side
        self.action_space: spaces.Space[Any] = spaces.Discrete(len(MOVES))
        self.cells = np.zeros(copies, np.int64)
        self.goals = np.zeros(copies, np.int64)

    def restart(self, copies: Indices, generator: np.random.Generator) -> None:
        """Begin a new episode in the copies with these numbers."""
        raise NotImplementedError

    def observe(self) -> Observations:
        raise NotImplementedError

    def exits(self, copies: Indices | int, cells: Indices) -> Flags:
        """Return which of the four moves are open from each cell, ``[N, 4]``."""
        raise NotImplementedError

    def move(self, actions: Indices, generator: np.random.Generator) -> tuple[Floats, Flags]:
        """Step every copy, and return the rewards and who has reached the goal."""
        if actions.min() < 0 or actions.max() >= len(MOVES):
            raise ValueError("an action must be 0 (up), 1 (down), 2 (left) or 3 (right)")
        copies = np.arange(len(actions))
        is_open = self.exits(copies, self.cells)[copies, actions]
        strides = MOVES @ (self.side, 1)
        self.cells += np.where(is_open, strides[actions], 0)
        arrived = self.cells == self.goals
        return np.where(arrived, GOAL_REWARD, STEP_REWARD), arrived

    def floor_plan(self, copy: int) -> NDArray[np.uint8]:
        """Return an RGB picture of one copy's walls. A cell with no way out is solid."""
        closed: Any = ~self.exits(copy, np.arange(self.side**2))
        edges = np.zeros((len(MOVES), _TILE, _TILE), bool)
        edges[0, 0] = edges[1, -1] = edges[2, :, 0] = edges[3, :, -1] = True
        walls = (closed[..., None, None] & edges).any(1) | closed.all(1, keepdims=True)[..., None]
        walls = (
            walls.reshape(self.side, self.side, _TILE, _TILE).swapaxes(1, 2).reshape(self.side * _TILE, -1)
        )
        return np.where(walls[..., None], _WALL, _FLOOR).astype(np.uint8)

    def picture(self, copy: int) -> NDArray[np.uint8]:
        """Return the floor plan with the goal and the agent on it."""
        image = self.floor_plan(copy)
        for cell, colour, margin in ((self.goals[copy], _GOAL, 2), (self.cells[copy], _AGENT, 4)):
            top, left = np.multiply(divmod(cell, self.side), _TILE)
            image[top + margin : top + _TILE - margin, left + margin : left + _TILE - margin] = colour
        return image
