"""A trained model: networks that follow and networks that describe, with the words and things they share."""

import copy
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Annotated, ClassVar, Literal, NamedTuple, NotRequired, Self, TypedDict
from weakref import WeakKeyDictionary

import numpy as np
import torch
from msgspec import Meta
from numpy.typing import NDArray
from torch import Tensor, nn

from rl_core import InputError
from rl_core.nn.weights import weights_of
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.model_file import save_model
from rl_core.runtime.settings import check_number
from speaker_actor.actor_network import ActorNetwork
from speaker_actor.data.vocabulary import (
    Vocabulary,
    distinct_words,
    join_sentences,
    split_sentences,
    tokenize,
)
from speaker_actor.decoding.describing import Describer
from speaker_actor.decoding.following import Follower
from speaker_actor.nn.batches import Pair
from speaker_actor.nn.pose_table import PoseTable
from speaker_actor.settings import ResolvedSettings, Settings
from speaker_actor.speaker_network import SpeakerNetwork
from speaker_actor.worlds.features import feature_size, kinds_of
from speaker_actor.worlds.protocol import Navigable
from speaker_actor.worlds.routes import Pose, Route

PACKAGE = "speaker-actor"
# A word counts as a thing's name if its link to the thing is above this.
NAME_THRESHOLD = 0.25


class TrainedOn(TypedDict):
    """What a model has learned from. ``synonyms`` is there if any were given."""

    maps: list[str]
    sentences: int
    seed: int
    synonyms: NotRequired[bool]


@dataclass(frozen=True)
class Metadata:
    """What a model file holds beside its arrays. ``tuned`` counts the speakers of joint training."""

    settings: Settings
    words: list[str]
    things: list[str]
    tuned: Annotated[int, Meta(ge=0)]
    trained_on: TrainedOn


class SentenceAttention(NamedTuple):
    """A sentence's words, the actions taken for it, and the actors' mean attention, ``[actions, words]``."""

    words: list[str]
    actions: list[int]
    weights: NDArray[np.float32]


class Model:
    """Follows if it has actors, and describes if it has speakers. Each side reranks the other's candidates.

    Attributes:
        links: How far each word names each thing, ``[words, things]``.
        tuned: Speakers improved by joint training. They describe, and the others go on reranking routes.
        networks: All the networks as one module, whose state is what a model file holds.
    """

    kind: ClassVar[Literal["actor", "speaker"]]

    def __init__(
        self,
        vocabulary: Vocabulary,
        things: list[str],
        links: NDArray[np.float32],
        settings: ResolvedSettings,
        trained_on: TrainedOn,
        n_tuned: int = 0,
    ) -> None:
        self.vocabulary = vocabulary
        self.things = things
        self.links = links
        self.settings = settings
        self.trained_on = trained_on

        n_grounded = len(things) if settings.observation == "grounded" else 0
        lexicon = torch.tensor(links[:, :n_grounded])
        kinds = torch.from_numpy(kinds_of(things[:n_grounded]))
        width = feature_size(settings.observation, len(things))
        self.actors = [ActorNetwork(lexicon, kinds, width, settings) for _ in range(settings.actors)]
        self.speakers = [SpeakerNetwork(lexicon, kinds, width, settings) for _ in range(settings.speakers)]
        self.tuned = [SpeakerNetwork(lexicon, kinds, width, settings) for _ in range(n_tuned)]
        self.networks = nn.ModuleDict(
            {
                "actors": nn.ModuleList(self.actors),
                "speakers": nn.ModuleList(self.speakers),
                "tuned": nn.ModuleList(self.tuned),
            }
        )
        self.networks.eval()
        self._pose_tables: WeakKeyDictionary[Navigable, PoseTable] = WeakKeyDictionary()

    def __getstate__(self) -> dict[str, object]:
        # Weak references cannot be pickled, so a copy starts with an empty cache.
        return vars(self) | {"_pose_tables": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._pose_tables = WeakKeyDictionary()

    def decoding(
        self, *, beam: int | None = None, pragmatics: float | None = None, members: int | None = None
    ) -> Self:
        """Return this model with other settings for decoding, or with ``members`` networks a side."""
        other = copy.copy(self)
        if beam is not None:
            other.settings = replace(other.settings, beam=beam)
        if pragmatics is not None:
            other.settings = replace(other.settings, pragmatics=pragmatics)
        if members is not None:
            check_number("members", members, 1, whole=True)
            other.actors = self.actors[:members]
            other.speakers = self.speakers[:members]
            other.tuned = self.tuned[:members]
        return other

    def pose_table(self, world: Navigable) -> PoseTable:
        """Return the world as this model sees it: without the things that it never met in training."""
        if world not in self._pose_tables:
            self._pose_tables[world] = PoseTable([world], self.things, self.settings.observation)
        return self._pose_tables[world]

    def unknown_words(self, text: str) -> list[str]:
        """Return the text's words that the vocabulary lacks."""
        return [word for word in distinct_words(text) if word not in self.vocabulary.numbers]

    def absent_names(self, text: str, world: Navigable) -> list[str]:
        """Return the text's words that name only things which the map lacks."""
        lexicon = self.lexicon()
        all_names = {name for names in lexicon.values() for name in names}
        present_names = {name for thing in world.things() for name in lexicon.get(thing, [])}
        return [word for word in distinct_words(text) if word in all_names and word not in present_names]

    def lexicon(self) -> dict[str, list[str]]:
        """Return the words that the model takes to name each thing."""
        words = np.array(self.vocabulary.words, object)
        # The first row is the unknown word's.
        is_name = self.links[1:] > NAME_THRESHOLD
        return {thing: words[is_name[:, column]].tolist() for column, thing in enumerate(self.things)}

    def follow(self, text: str, world: Navigable, start: Pose) -> Route:
        """Follow a sentence or a paragraph from ``(x, y, degrees)``."""
        return self.follow_all([text], world, [start])[0]

    def follow_all(self, texts: Sequence[str], world: Navigable, starts: Sequence[Pose]) -> list[Route]:
        """Follow many sentences or paragraphs on one map, in batches."""
        return self.follow_sentences([split_sentences(text) for text in texts], world, starts)

    def follow_sentences(
        self, paragraphs: Sequence[Sequence[str]], world: Navigable, starts: Sequence[Pose]
    ) -> list[Route]:
        """Do as ``follow_all``, for paragraphs that are already split."""
        table = self.pose_table(world)
        routes = []
        for pairs in self._follow(paragraphs, world, starts):
            actions = [action for pair in pairs for action in pair.actions[:-1]]
            routes.append(table.route(pairs[0].poses[0], actions))
        return routes

    def _follow(
        self, paragraphs: Sequence[Sequence[str]], world: Navigable, starts: Sequence[Pose]
    ) -> list[tuple[Pair, ...]]:
        if not self.actors:
            raise InputError("this model has no actor, so it cannot follow")
        if len(paragraphs) != len(starts):
            raise InputError(f"there are {len(paragraphs)} instructions but {len(starts)} starts")
        table = self.pose_table(world)
        encoded = [[self.vocabulary.encode(sentence) for sentence in sentences] for sentences in paragraphs]
        numbers = [table.number(world, start) for start in starts]
        return Follower(self.actors, self.speakers, table, self.settings).follow(encoded, numbers)

    @torch.no_grad()
    def attention(self, text: str, world: Navigable, start: Pose) -> list[SentenceAttention]:
        """Follow a text, and return each sentence's words, its actions and the mean attention."""
        sentences = split_sentences(text)
        [pairs] = self._follow([sentences], world, [start])
        memories: list[Tensor | None] = [None] * len(self.actors)
        results = []
        for sentence, pair in zip(sentences, pairs, strict=True):
            batch = self.pose_table(world).batch([pair], self.actors[0].device)
            scores = [actor.score(batch, memory) for actor, memory in zip(self.actors, memories, strict=True)]
            memories = [score.memory for score in scores]
            weights = torch.stack([score.attention for score in scores]).mean(0)[..., 0]
            results.append(SentenceAttention(tokenize(sentence), list(pair.actions), weights.cpu().numpy()))
        return results

    def describe(self, poses: Sequence[Pose], world: Navigable) -> str:
        """Return an instruction for a path of poses ``(x, y, degrees)``, the start included."""
        return self.describe_all([poses], world)[0]

    def describe_all(self, paths: Sequence[Sequence[Pose]], world: Navigable) -> list[str]:
        """Describe many paths on one map, in batches."""
        if not self.speakers:
            raise InputError("this model has no speaker, so it cannot describe")
        routes = [world.trace(path) for path in paths]
        speakers = self.tuned or self.speakers
        describer = Describer(speakers, self.actors, self.pose_table(world), world, self.settings)
        return [
            join_sentences([self.vocabulary.decode(words) for words in description])
            for description in describer.describe(routes)
        ]

    def save(self, path: StrPath) -> None:
        """Write a model file. It has all the networks, also those that ``decoding`` has set aside."""
        n_tuned = len(list(self.networks["tuned"].children()))
        metadata = Metadata(self.settings, self.vocabulary.words, self.things, n_tuned, self.trained_on)
        stored = vars(metadata) | {"settings": asdict(self.settings)}
        save_model(path, PACKAGE, self.kind, self._stored_weights() | {"links": self.links}, stored)

    def _stored_weights(self) -> dict[str, NDArray[np.floating]]:
        """Return the weights in half precision if that loses nothing, as is so once training has ended."""
        halved = {}
        for name, weights in self.networks.state_dict().items():
            half = weights.half()
            if not torch.equal(half.float(), weights):
                return weights_of(self.networks)
            halved[name] = half.cpu().numpy()
        return halved


class Actor(Model):
    """A model that was trained to follow. Make one with ``train_actor`` or ``load``."""

    kind = "actor"


class Speaker(Model):
    """A model that was trained to describe. Make one with ``train_speaker``, ``train_joint`` or ``load``."""

    kind = "speaker"
