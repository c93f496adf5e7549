"""Which actions are legal: from ``info["action_mask"]``, or from sb3-contrib's ``action_masks()``."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from numpy.typing import NDArray

from rl_core.envs.making import Vector
from rl_core.runtime.errors import InputError

Mask = NDArray[np.bool_]
_METHOD = "action_masks"


class ActionMasks:
    """Reads the masks of a vector environment that has ``n_actions`` discrete actions."""

    def __init__(self, vector: Vector, n_actions: int) -> None:
        self._vector: Any = vector.unwrapped
        self._shape = (vector.num_envs, n_actions)
        if isinstance(self._vector, SyncVectorEnv | AsyncVectorEnv):
            self._has_method = any(self._vector.call("has_wrapper_attr", _METHOD))
        else:
            self._has_method = hasattr(self._vector, _METHOD)

    def now(self, info: Mapping[str, Any], terminated: Mask) -> Mask | None:
        """Return the legal actions ``[B, A]``, or ``None`` if the environment does not say."""
        if "action_mask" in info or not self._has_method:
            return self.in_info(info)
        if isinstance(self._vector, SyncVectorEnv):
            # An environment need not have a mask for an episode that is over.
            copies = zip(self._vector.envs, terminated, strict=True)
            return self._stacked([None if over else env.get_wrapper_attr(_METHOD)() for env, over in copies])
        if isinstance(self._vector, AsyncVectorEnv):
            return self._stacked(self._vector.call(_METHOD))
        return self._stacked(self._vector.action_masks())

    def in_info(self, info: Mapping[str, Any]) -> Mask | None:
        if "action_mask" not in info:
            return None
        legal = self._stacked(info["action_mask"])
        if "_action_mask" in info:
            legal[~info["_action_mask"]] = True
        return legal

    def _stacked(self, masks: Sequence[Any] | NDArray[Any]) -> Mask:
        """Return the copies' masks as one array, with every action legal in a copy that gave none."""
        if not isinstance(masks, np.ndarray) or masks.dtype == object:
            masks = [np.ones(self._shape[1]) if mask is None else mask for mask in masks]
        if len(masks) != self._shape[0] or any(np.size(mask) != self._shape[1] for mask in masks[:1]):
            raise InputError(f"an action mask needs one flag for each of the {self._shape[1]} actions")
        return np.array(masks, bool).reshape(self._shape)
