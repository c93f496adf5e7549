"""bhnn's own Gymnasium environments, and slip for any other."""

import gymnasium as gym

# For each id: where its classes are, its time limit, and which of its observation's keys are free.
_TASKS = {
    "Tank": ("envs.tank:Tank", 300, ["sound"]),
    "Escort": ("envs.escort:Escort", 300, ["jolt", "call"]),
    "Rooms": ("grids.rooms:Rooms", 300, []),
    "RoomsSplit": ("grids.rooms:Rooms", 300, ["position"]),
    "OracleMaze": ("grids.maze:Maze", 100, ["surroundings"]),
}


def register_environments() -> None:
    for name, (classes, steps, free) in _TASKS.items():
        gym.register(
            f"bhnn/{name}-v0",
            entry_point=f"bhnn.{classes}Env",
            vector_entry_point=f"bhnn.{classes}VectorEnv",
            max_episode_steps=steps,
            kwargs={"free": free},
        )
