"""Following a corpus's sentences, as a Gymnasium environment."""

from typing import Any, SupportsInt

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from rl_core import InputError
from speaker_actor.data.corpus import Corpus
from speaker_actor.data.templates import random_corpus
from speaker_actor.data.vocabulary import Vocabulary
from speaker_actor.decoding.ensemble import MAX_ACTIONS
from speaker_actor.nn.pose_table import PoseTable
from speaker_actor.settings import Settings
from speaker_actor.worlds.grid import World
from speaker_actor.worlds.protocol import things_in
from speaker_actor.worlds.routes import Action

# Gymnasium types a ``Dict`` space's values, and all of ``info``, no more closely than this.
Arrays = dict[str, Any]
Info = dict[str, Any]


class FollowingEnv(gym.Env[Arrays, np.int64]):
    """Each episode is one sentence. STOP ends it, and pays 1 at the right place and heading.

    The observation holds the ``words`` (0 pads, and 1 is an unknown word), the halls' ``geometry`` and each
    thing's ``relations``. ``info`` holds the ``text``, the ``pose`` and an ``action_mask``. A step
    into a wall goes nowhere.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 2}  # noqa: RUF012

    def __init__(self, corpus: Corpus | None = None, render_mode: str | None = None) -> None:
        self.corpus = corpus or random_corpus()
        self.render_mode = render_mode
        if not self.corpus.examples:
            raise InputError("there is no sentence to follow")
        texts = [example.text for example in self.corpus.examples]
        layout = self.corpus.layout
        if layout.is_dense:
            raise InputError("the environment shows every thing at every step, so it takes grids only")
        self.things = things_in(self.corpus.worlds)
        self.vocabulary = Vocabulary.of(texts, min_count=1)
        self._table = PoseTable(layout, self.things, Settings(bearings=False).resolved("actor"))
        self._sentences = [self.vocabulary.encode(text) for text in texts]
        self._longest = max(map(len, self._sentences))
        self._has_started = False
        self.action_space = spaces.Discrete(len(Action))
        self.observation_space = spaces.Dict(
            words=spaces.MultiDiscrete([len(self.vocabulary) + 1] * self._longest),
            geometry=spaces.Box(0, 1, (layout.geometry_size,)),
            relations=spaces.Box(0, 1, (len(self.things), layout.relation_size)),
        )

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Arrays, Info]:
        """Draw a sentence, unless ``options["example"]`` gives its number, and any unknown heading."""
        super().reset(seed=seed)
        drawn = self.np_random.integers(len(self._sentences))
        number = (options or {}).get("example", drawn)
        self._example = self.corpus.examples[number]
        words = self._sentences[number]
        self._words = np.zeros(self._longest, np.int64)
        self._words[: len(words)] = np.add(words, 1)

        world = self._example.world
        starts = world.possible_poses(self._example.path[0])
        # A sentence has one possible start or four.
        start = starts[self.np_random.integers(4) % len(starts)]
        self._start = self._table.number(world, start)
        self._pose = self._start
        self._actions: list[int] = []
        self._has_started = True
        return self._observe()

    def step(self, action: SupportsInt) -> tuple[Arrays, float, bool, bool, Info]:
        if not self._has_started:
            raise gym.error.ResetNeeded("call reset before step")
        chosen = Action(int(action))
        self._actions.append(chosen)
        self._pose = self._table.row(self._pose).successors[chosen]
        terminated = chosen == Action.STOP
        truncated = not terminated and len(self._actions) >= MAX_ACTIONS
        has_arrived = terminated and self._example.ends_at(self._table.poses[self._pose])
        observation, info = self._observe()
        return observation, float(has_arrived), terminated, truncated, info

    def _observe(self) -> tuple[Arrays, Info]:
        row = self._table.row(self._pose)
        observation: Arrays = {
            "words": self._words.copy(),
            "geometry": np.frombuffer(row.features, np.uint8).astype(np.float32),
            "relations": self._table.relations([[self._pose]], [self.things], signposts=False)[0],
        }
        info = {
            "text": self._example.text,
            "pose": self._table.poses[self._pose],
            "action_mask": np.frombuffer(row.legal, np.int8).copy(),
        }
        return observation, info

    def render(self) -> NDArray[np.uint8] | None:  # type: ignore[override]
        """Return a picture of the route so far. Only a grid can be drawn."""
        world = self._example.world if self.render_mode is not None else None
        if not isinstance(world, World):
            return None
        from speaker_actor.pictures import as_pixels, plot_route

        route = self._table.route(self._start, self._actions)
        return as_pixels(plot_route(world, route, self._example.text))
