"""Atari games, through ALE's own vector environment, which skips, pools, shrinks and stacks the frames."""

from typing import Any

from rl_core.envs.making import Vector, make_vector_env
from rl_core.runtime.errors import InputError

_FRAME_SKIP = 4


def is_atari(source: object) -> bool:
    """Return whether this is an id such as ``ALE/Pong-v5`` or ``ale_py:ALE/Pong-v5``."""
    return isinstance(source, str) and source.rpartition(":")[2].startswith("ALE/")


def make_atari(
    game: str, copies: int, max_episode_steps: int | None, frame_side: int, **changes: Any
) -> Vector:
    """Return a game whose rewards are its own score, with frames of ``frame_side`` pixels each way.

    ``changes`` go to ALE's vector environment.
    """
    try:
        # Importing it registers the games.
        import ale_py  # noqa: F401
    except ImportError as error:
        raise InputError("Atari games need the extra atari: pip install ale-py") from error
    options = {"img_height": frame_side, "img_width": frame_side, "num_threads": 1, "reward_clipping": False}
    if max_episode_steps is not None:
        options["max_num_frames_per_episode"] = _FRAME_SKIP * max_episode_steps
    return make_vector_env(game, copies, None, **options | changes)
