"""Following a corpus's sentences, as a Gymnasium environment."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rl_core import InputError
from speaker_actor.data.corpus import Corpus
from speaker_actor.data.generator import random_corpus
from speaker_actor.data.vocabulary import Vocabulary
from speaker_actor.decoding.ensemble import MAX_ACTIONS
from speaker_actor.nn.pose_table import Atlas
from speaker_actor.worlds.grid import STEPS, Action, Route
from speaker_actor.worlds.grid_view import things_in


class FollowingEnv(gym.Env[dict[str, Any], Any]):
    """Each episode is one sentence. STOP ends it, and pays 1 at the right place and heading.

    The observation holds the ``words`` (0 pads, and 1 is an unknown word), the halls' ``geometry`` and each
    thing's ``relations``. ``info`` holds the ``text``, the ``pose`` and an ``action_mask``. A step
    into a wall goes nowhere.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 2}  # noqa: RUF012

    def __init__(self, corpus: Corpus | None = None, render_mode: str | None = None) -> None:
        self.corpus, self.render_mode = corpus or random_corpus(), render_mode
        if not self.corpus.examples:
            raise InputError("there is no sentence to follow")
        self.things = things_in(self.corpus.worlds)
        self.vocabulary = Vocabulary.of((example.text for example in self.corpus.examples), 1)
        self._atlas = Atlas(self.corpus.worlds, self.things, "grounded")
        self._sentences = [self.vocabulary.encode(example.text) for example in self.corpus.examples]
        self._longest = max(map(len, self._sentences))
        self.action_space = spaces.Discrete(len(Action))
        self.observation_space = spaces.Dict(
            words=spaces.MultiDiscrete([len(self.vocabulary) + 1] * self._longest),
            geometry=spaces.Box(0, 1, tuple(self._atlas.glances.shape[1:])),
            relations=spaces.Box(0, 1, tuple(self._atlas.relations.shape[1:])),
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        """Draw a sentence, unless ``options["example"]`` gives its number, and any unknown heading."""
        super().reset(seed=seed)
        number = (options or {}).get("example", self.np_random.integers(len(self._sentences)))
        self._example, words = self.corpus.examples[number], self._sentences[number]
        self._words = np.pad(np.add(words, 1), (0, self._longest - len(words)))
        start = self._example.world.trace(
            self._example.path[:1], int(self.np_random.choice(list(STEPS)))
        ).poses[0]
        self._start = self._pose = self._atlas.number(self._example.world, start)
        self._actions: list[int] = []
        return self._observe()

    def step(self, action: Any) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        if not hasattr(self, "_actions"):
            raise gym.error.ResetNeeded("call reset before step")
        chosen = Action(int(action))
        self._actions.append(chosen)
        self._pose = int(self._atlas.successors[self._pose, chosen])
        (observation, info), stops = self._observe(), chosen == Action.STOP
        reward = float(stops and self._example.ends_at(info["pose"]))
        return observation, reward, stops, not stops and len(self._actions) >= MAX_ACTIONS, info

    def _observe(self) -> tuple[dict[str, Any], dict[str, Any]]:
        atlas, pose = self._atlas, self._pose
        seen = {"geometry": atlas.glances[pose], "relations": atlas.relations[pose]}
        observation = {"words": self._words.copy()} | {
            name: table.numpy().copy() for name, table in seen.items()
        }
        mask = atlas.legal[pose].numpy().astype(np.int8)
        return observation, {"text": self._example.text, "pose": atlas.poses[pose], "action_mask": mask}

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        from speaker_actor.pictures import as_pixels, plot_route

        route: Route = self._atlas.route(self._start, self._actions)
        return as_pixels(plot_route(self._example.world, route, self._example.text))
