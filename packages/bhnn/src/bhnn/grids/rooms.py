"""k × k rooms (thesis, section 4.3.3): find a goal that can be seen only from its own room."""

import numpy as np
from gymnasium import spaces

from bhnn.envs.adapters import Flags, Indices, Observations, SimulationEnv, SimulationVectorEnv
from bhnn.grids.world import MOVES, World
from rl_core.runtime.settings import check_number

ROOM_SIDE = 5
_PLACES = ROOM_SIDE**2


class Rooms(World):
    """Rooms of 5 × 5 cells, with a door in the middle of each inner wall. The start is at the top left."""

    def __init__(self, copies: int, k: int = 3) -> None:
        check_number("k", k, 1, 100, whole=True)
        super().__init__(copies, k * ROOM_SIDE)
        self.observation_space = spaces.Dict(
            position=spaces.Discrete(_PLACES), doors=spaces.MultiBinary(4), goal=spaces.MultiBinary(_PLACES)
        )
        room, place = np.divmod(np.indices((self.side, self.side)).reshape(2, -1).T, ROOM_SIDE)
        # For each cell: its room's number, and its number within that room.
        self._rooms = room @ (k, 1)
        self._places = place @ (ROOM_SIDE, 1)
        doors = _within(room[:, None] + MOVES, k)
        # A door is in the middle of its wall: by the column for up and down, and by the row for the others.
        facing_a_door = (place[:, [1, 1, 0, 0]] == ROOM_SIDE // 2) & doors
        self._exits = _within(place[:, None] + MOVES, ROOM_SIDE) | facing_a_door
        self._doors = doors.astype(np.int8)
        # One row for each place of the goal, and a last one of zeros for a goal that is out of sight.
        self._marks = np.eye(_PLACES + 1, _PLACES, dtype=np.int8)

    def restart(self, copies: Indices, generator: np.random.Generator) -> None:
        self.cells[copies] = 0
        self.goals[copies] = generator.integers(1, self.side**2, len(copies))

    def exits(self, copies: Indices | int, cells: Indices) -> Flags:
        return self._exits.take(cells, 0)

    def observe(self) -> Observations:
        in_sight = self._rooms[self.goals] == self._rooms[self.cells]
        return {
            "position": self._places[self.cells],
            "doors": self._doors.take(self.cells, 0),
            "goal": self._marks.take(np.where(in_sight, self._places[self.goals], _PLACES), 0),
        }


def _within(points: Indices, side: int) -> Flags:
    """Return which (row, column) pairs lie in a square of this side."""
    return np.asarray(((points >= 0) & (points < side)).all(-1))


class RoomsEnv(SimulationEnv):
    rules = Rooms


class RoomsVectorEnv(SimulationVectorEnv):
    rules = Rooms
