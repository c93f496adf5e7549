"""A trained model: networks that follow and networks that describe, with the words and things they share."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from rl_core import InputError
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.model_file import save_model
from rl_core.runtime.settings import check_number
from speaker_actor.actor_network import ActorNetwork
from speaker_actor.data.vocabulary import Vocabulary, join_sentences, split_sentences, tokenize, words_of
from speaker_actor.decoding.describing import describe_routes
from speaker_actor.decoding.following import follow_paragraphs
from speaker_actor.nn.pose_table import Atlas, Pair
from speaker_actor.speaker_network import SpeakerNetwork
from speaker_actor.worlds.grid import Pose, Route, World
from speaker_actor.worlds.grid_view import glance_size, kinds_of, things_in

PACKAGE = "speaker-actor"


class Model:
    """Follows if it has actors, and describes if it has speakers. Each side reranks the other's candidates.

    Attributes:
        links: How far each word names each thing, ``[words, things]``.
        tuned: Speakers improved by joint training. They describe, and the others go on reranking routes.
    """

    kind: ClassVar[str]

    def __init__(
        self,
        vocabulary: Vocabulary,
        things: list[str],
        links: NDArray[np.float32],
        settings: Any,
        trained_on: dict[str, Any],
        n_tuned: int = 0,
    ) -> None:
        self.vocabulary, self.things, self.links = vocabulary, things, links
        self.settings, self.trained_on = settings, trained_on
        seen = len(things) if settings.observation == "grounded" else 0
        lexicon = torch.tensor(links[:, :seen]), torch.from_numpy(kinds_of(things[:seen]))
        shape: Any = (*lexicon, glance_size(settings.observation, len(things)), settings)
        self.actors = [ActorNetwork(*shape) for _ in range(settings.actors)]
        self.speakers, self.tuned = (
            [SpeakerNetwork(*shape) for _ in range(n)] for n in (settings.speakers, n_tuned)
        )
        sides: Any = {"actors": self.actors, "speakers": self.speakers, "tuned": self.tuned}
        self.networks = nn.ModuleDict({side: nn.ModuleList(own) for side, own in sides.items()}).eval()
        self._atlases: WeakKeyDictionary[World, Atlas] = WeakKeyDictionary()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_atlases": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _atlases=WeakKeyDictionary())

    def decoding(
        self, *, beam: int | None = None, pragmatics: float | None = None, members: int | None = None
    ) -> Self:
        """Return this model with other settings for decoding, or with ``members`` networks a side."""
        other, given = object.__new__(type(self)), {"beam": beam, "pragmatics": pragmatics}
        other.__setstate__(vars(self))
        other.settings = replace(self.settings, **{name: v for name, v in given.items() if v is not None})
        if members is not None:
            check_number("members", members, 1, whole=True)
            other.actors, other.speakers, other.tuned = (
                self.actors[:members],
                self.speakers[:members],
                self.tuned[:members],
            )
        return other

    def atlas(self, world: World) -> Atlas:
        """Return the map as this model sees it: without the things that it never met in training."""
        if (atlas := self._atlases.get(world)) is None:
            atlas = self._atlases[world] = Atlas([world], self.things, self.settings.observation)
        return atlas

    def unknown_words(self, text: str) -> list[str]:
        return [word for word in dict.fromkeys(words_of(text)) if word not in self.vocabulary.numbers]

    def absent_names(self, text: str, world: World) -> list[str]:
        """Return the text's words that name only things which the map lacks."""
        names, present = self.lexicon(), things_in([world])
        absent = set().union(*names.values()).difference(*(names.get(thing, ()) for thing in present))
        return [word for word in dict.fromkeys(words_of(text)) if word in absent]

    def lexicon(self) -> dict[str, list[str]]:
        """Return the words that the model takes to name each thing."""
        words = np.array(self.vocabulary.words, object)
        return {
            thing: words[self.links[1:, column] > 0.25].tolist() for column, thing in enumerate(self.things)
        }

    def follow(self, text: str, world: World, start: Pose) -> Route:
        """Follow a sentence or a paragraph from ``(x, y, degrees)``."""
        return self.follow_all([text], world, [start])[0]

    def follow_all(self, texts: Sequence[str], world: World, starts: Sequence[Pose]) -> list[Route]:
        """Follow many sentences or paragraphs on one map, in batches."""
        return self.follow_sentences([split_sentences(text) for text in texts], world, starts)

    def follow_sentences(
        self, paragraphs: Sequence[Sequence[str]], world: World, starts: Sequence[Pose]
    ) -> list[Route]:
        """Do as ``follow_all``, for paragraphs that are already split."""
        atlas = self.atlas(world)
        return [
            atlas.route(pairs[0].poses[0], [action for pair in pairs for action in pair.actions[:-1]])
            for pairs in self._follow(paragraphs, world, starts)
        ]

    def _follow(
        self, paragraphs: Sequence[Sequence[str]], world: World, starts: Sequence[Pose]
    ) -> list[tuple[Pair, ...]]:
        if not self.actors:
            raise InputError("this model has no actor, so it cannot follow")
        if len(paragraphs) != len(starts):
            raise InputError(f"there are {len(paragraphs)} instructions but {len(starts)} starts")
        atlas, words = self.atlas(world), [list(map(self.vocabulary.encode, own)) for own in paragraphs]
        numbers = [atlas.number(world, start) for start in starts]
        return follow_paragraphs(self.actors, self.speakers, atlas, words, numbers, self.settings)

    @torch.no_grad()
    def attention(
        self, text: str, world: World, start: Pose
    ) -> list[tuple[list[str], list[int], NDArray[Any]]]:
        """Return each sentence's words, its actions, and the mean attention ``[actions, words]``."""
        sentences, rows = split_sentences(text), []
        memories: list[Any] = [None] * len(self.actors)
        for sentence, pair in zip(sentences, self._follow([sentences], world, [start])[0], strict=True):
            batch = self.atlas(world).batch([pair])
            passes = [actor.score(batch, memory) for actor, memory in zip(self.actors, memories, strict=True)]
            memories, weights = [one.memory for one in passes], torch.stack([one.attention for one in passes])
            rows.append((tokenize(sentence), list(pair.actions), weights.mean(0)[..., 0].numpy()))
        return rows

    def describe(self, poses: Sequence[Pose], world: World) -> str:
        """Return an instruction for a path of poses ``(x, y, degrees)``, the start included."""
        return self.describe_all([poses], world)[0]

    def describe_all(self, paths: Sequence[Sequence[Pose]], world: World) -> list[str]:
        """Describe many paths on one map, in batches."""
        if not self.speakers:
            raise InputError("this model has no speaker, so it cannot describe")
        routes, words = [world.trace(path) for path in paths], self.vocabulary.words
        told = describe_routes(
            self.tuned or self.speakers, self.actors, self.atlas(world), world, routes, self.settings
        )
        return [join_sentences([[words[number - 1] for number in said] for said in own]) for own in told]

    def save(self, path: StrPath) -> None:
        metadata = {
            "settings": asdict(self.settings),
            "words": self.vocabulary.words,
            "things": self.things,
            "tuned": len(list(self.networks["tuned"].children())),
            "trained_on": self.trained_on,
        }
        tensors = list(self.networks.state_dict().items())
        # Training ends by rounding to half precision, which then loses nothing.
        if all(torch.equal(tensor.half().float(), tensor) for _, tensor in tensors):
            tensors = [(name, tensor.half()) for name, tensor in tensors]
        arrays = {name: tensor.numpy() for name, tensor in tensors}
        save_model(path, PACKAGE, self.kind, arrays | {"links": self.links}, metadata)


class Actor(Model):
    """A model that was trained to follow. Make one with ``train_actor`` or ``load``."""

    kind = "actor"


class Speaker(Model):
    """A model that was trained to describe. Make one with ``train_speaker``, ``train_joint`` or ``load``."""

    kind = "speaker"
