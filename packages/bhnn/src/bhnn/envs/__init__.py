"""The thesis's grid worlds, as Gymnasium environments."""

import gymnasium as gym


def register_environments() -> None:
    for name, rules, steps, options in (
        ("Rooms", "rooms:Rooms", 300, {}),
        ("RoomsSplit", "rooms:Rooms", 300, {"free": ["position"]}),
        ("OracleMaze", "maze:Maze", 100, {"free": ["surroundings"]}),
    ):
        gym.register(
            f"bhnn/{name}-v0",
            entry_point=f"bhnn.grids.{rules}Env",
            vector_entry_point=f"bhnn.grids.{rules}VectorEnv",
            max_episode_steps=steps,
            kwargs=options,
        )
