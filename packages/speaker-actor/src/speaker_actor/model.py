"""A trained actor: following instructions, saving and loading."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rl_core import InputError
from rl_core.networks import load_weights, seeded, weights_of
from rl_core.q_learning import greedy_actions
from rl_core.runtime.errors import StrPath
from rl_core.runtime.model_file import open_model, save_model
from speaker_actor.network import ActorNetwork
from speaker_actor.observation import View
from speaker_actor.sequence_model import DecoderState
from speaker_actor.settings import Settings
from speaker_actor.vocabulary import Vocabulary, tokenize
from speaker_actor.world import Action, Pose, Route, World

MAX_ACTIONS = 50
_BATCH = 256


def padded(rows: Sequence[Sequence[int]], fill: int = 0) -> Tensor:
    """Return B sequences as ``[longest, B]``."""
    table = np.full((max(map(len, rows)), len(rows)), fill, np.int64)
    for column, row in enumerate(rows):
        table[: len(row), column] = row
    return torch.from_numpy(table)


class Actor:
    """Follows instructions on any map. Make one with ``train_actor`` or ``load``."""

    def __init__(
        self, vocabulary: Vocabulary, things: list[str], settings: Settings, trained_on: dict[str, Any]
    ) -> None:
        self.vocabulary, self.things, self.settings, self.trained_on = (
            vocabulary,
            things,
            settings,
            trained_on,
        )
        self.network = ActorNetwork(len(vocabulary), things, settings).eval()
        self._views: WeakKeyDictionary[World, View] = WeakKeyDictionary()

    def view(self, world: World) -> View:
        """Return the map as this actor sees it: without the things that it never met in training."""
        if world not in self._views:
            self._views[world] = View(world, self.things)
        return self._views[world]

    def unknown_words(self, text: str) -> list[str]:
        return [word for word in dict.fromkeys(tokenize(text)) if word not in self.vocabulary.numbers]

    def lexicon(self) -> dict[str, list[str]]:
        """Return the words that the actor takes to name each thing."""
        named = (self.network.lexicon.weight[1:] > 0).T.tolist()
        words = self.vocabulary.words
        return {
            thing: [word for word, names in zip(words, row, strict=True) if names]
            for thing, row in zip(self.things, named, strict=True)
        }

    def follow(self, text: str, world: World, start: Pose) -> Route:
        """Follow one sentence from ``(x, y, degrees)``."""
        return self.follow_all([text], world, [start])[0]

    def follow_all(self, texts: Sequence[str], world: World, starts: Sequence[Pose]) -> list[Route]:
        """Follow many sentences on one map, in batches."""
        if len(texts) != len(starts):
            raise InputError(f"there are {len(texts)} instructions but {len(starts)} starts")
        for start in starts:
            world.check_pose(start)
        view, sentences = self.view(world), [self.vocabulary.encode(text) for text in texts]
        order = sorted(range(len(texts)), key=lambda index: len(sentences[index]))
        routes: dict[int, Route] = {}
        for first in range(0, len(order), _BATCH):
            batch = order[first : first + _BATCH]
            poses = np.array([view.numbers[starts[i][0], starts[i][1], starts[i][2]] for i in batch])
            routes.update(zip(batch, self._walk([sentences[i] for i in batch], view, poses), strict=True))
        return [routes[index] for index in range(len(texts))]

    @torch.no_grad()
    def _walk(self, sentences: list[list[int]], view: View, poses: NDArray[np.int64]) -> list[Route]:
        routes = [Route([view.poses[pose]], []) for pose in poses]
        encoded, links = self.network.read(padded(sentences), torch.tensor([len(s) for s in sentences]))
        walking, actions = np.arange(len(routes)), torch.full((len(routes),), Action.STOP)
        state: DecoderState = (None, None)
        for _ in range(MAX_ACTIONS):
            seen = (torch.from_numpy(table[poses])[None] for table in (view.geometry, view.relations))
            scores, state = self.network((encoded, links), *seen, actions[None], state)
            actions = greedy_actions(scores[0], torch.from_numpy(view.successors[poses] >= 0))
            going = actions != Action.STOP
            if not going.any():
                break
            # Those that have stopped leave the batch.
            actions, links, encoded = actions[going], links[:, going], encoded.keep(going)
            before, after = ((lstm[0][:, going], lstm[1][:, going]) if lstm else None for lstm in state)
            state, walking = (before, after), walking[going.numpy()]
            poses = view.successors[poses[going.numpy()], actions.numpy()]
            for index, pose, action in zip(walking, poses, actions.tolist(), strict=True):
                routes[index].poses.append(view.poses[pose])
                routes[index].actions.append(Action(action))
        return routes

    def save(self, path: StrPath) -> None:
        metadata = {
            "settings": asdict(self.settings),
            "words": self.vocabulary.words,
            "things": self.things,
            "trained_on": self.trained_on,
        }
        save_model(path, "speaker-actor", "actor", weights_of(self.network), metadata)


def load(path: StrPath) -> Actor:
    """Open a saved actor."""
    with open_model(path, "speaker-actor", "actor") as model, seeded(0):
        stored = model.metadata
        trained_on = {**stored["trained_on"], "maps": list(map(str, stored["trained_on"]["maps"]))}
        actor = Actor(
            Vocabulary(stored["words"]), stored["things"], Settings(**stored["settings"]), trained_on
        )
        load_weights(actor.network, model)
    return actor
