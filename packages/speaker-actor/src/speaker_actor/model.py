"""A trained model: networks that follow and networks that describe, with the words and things they share."""

import copy
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, NotRequired, Self, TypedDict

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
from speaker_actor.answers import Description, Followed
from speaker_actor.clause_network import ClauseNetwork
from speaker_actor.data.reading import NAME_THRESHOLD, Reader, Sentence
from speaker_actor.data.vocabulary import Vocabulary, distinct_words
from speaker_actor.decoding.confidence import UNCALIBRATED, confidence
from speaker_actor.decoding.describing import Describer
from speaker_actor.decoding.following import Follower, Guess
from speaker_actor.nn.pose_table import PoseTable, feature_size
from speaker_actor.settings import ResolvedSettings, Settings, WorldKind
from speaker_actor.speaker_network import SpeakerNetwork
from speaker_actor.worlds.features import LAYOUTS
from speaker_actor.worlds.protocol import Navigable
from speaker_actor.worlds.routes import Pose

PACKAGE = "speaker-actor"
_WORLD_NAMES = {"grid": "grids of halls", "streets": "streets"}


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
    world: WorldKind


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
        world: WorldKind = "grid",
    ) -> None:
        self.vocabulary = vocabulary
        self.things = things
        self.links = links
        self.settings = settings
        self.trained_on = trained_on
        self.layout = LAYOUTS[world]
        self.reader = Reader(vocabulary, things, links, settings.own_names)

        lexicon = torch.tensor(links)
        layout = self.layout
        width = feature_size(layout, settings, len(things))
        self.actors = [ActorNetwork(len(links), layout, width, settings) for _ in range(settings.actors)]
        self.speakers = [SpeakerNetwork(lexicon, layout, width, settings) for _ in range(settings.speakers)]
        self.tuned = [SpeakerNetwork(lexicon, layout, width, settings) for _ in range(n_tuned)]
        self.networks = nn.ModuleDict(
            {
                "actors": nn.ModuleList(self.actors),
                "speakers": nn.ModuleList(self.speakers),
                "tuned": nn.ModuleList(self.tuned),
            }
        )
        self.cutter = ClauseNetwork(len(links)) if settings.bearings and layout.has_clauses else None
        if self.cutter is not None:
            self.networks["cutter"] = self.cutter
        self.networks.register_buffer("calibration", torch.tensor(UNCALIBRATED))
        self.networks.eval()

    @property
    def calibration(self) -> Tensor:
        """The weights that turn a search's clues into a confidence."""
        return self.networks.get_buffer("calibration")

    def decoding(
        self,
        *,
        beam: int | None = None,
        pragmatics: float | None = None,
        members: int | None = None,
        min_confidence: float | None = None,
        landmark_bonus: float | None = None,
    ) -> Self:
        """Return this model with other settings for decoding, or with ``members`` networks a side."""
        other = copy.copy(self)
        given = {
            "beam": beam,
            "pragmatics": pragmatics,
            "min_confidence": min_confidence,
            "landmark_bonus": landmark_bonus,
        }
        changes: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
        other.settings = replace(self.settings, **changes)
        if members is not None:
            check_number("members", members, 1, whole=True)
            other.actors = self.actors[:members]
            other.speakers = self.speakers[:members]
            other.tuned = self.tuned[:members]
        return other

    def check_world(self, world: Navigable) -> None:
        if world.layout.name != self.layout.name:
            raise InputError(
                f"this model is for {_WORLD_NAMES[self.layout.name]}, and the map {world.name} is not; "
                "the included models are sail for grids, and town for streets"
            )

    def pose_table(self, world: Navigable) -> PoseTable:
        """Return an empty table, for worlds of this one's kind as this model sees them."""
        self.check_world(world)
        return PoseTable(self.layout, self.things, self.settings)

    def unknown_words(self, text: str) -> list[str]:
        """Return the text's words that the vocabulary lacks. An answer's list leaves out a map's names."""
        return [word for word in distinct_words(text) if word not in self.vocabulary.numbers]

    def lexicon(self) -> dict[str, list[str]]:
        """Return the words that the model takes to name each thing."""
        words = np.array(self.vocabulary.words, object)
        # The first row is the unknown word's.
        is_name = self.links[1:] > NAME_THRESHOLD
        return {thing: words[is_name[:, column]].tolist() for column, thing in enumerate(self.things)}

    def follow(self, text: str, world: Navigable, start: Pose) -> Followed:
        """Follow a sentence or a paragraph from a pose, or stay there and say why it was not understood."""
        return self.follow_all([text], world, [start])[0]

    def follow_all(self, texts: Sequence[str], world: Navigable, starts: Sequence[Pose]) -> list[Followed]:
        """Follow many sentences or paragraphs on one map, in batches."""
        return self.follow_sentences([[text] for text in texts], world, starts)

    def follow_sentences(
        self, paragraphs: Sequence[Sequence[str]], world: Navigable, starts: Sequence[Pose]
    ) -> list[Followed]:
        """Do as ``follow_all``, for paragraphs that come as several texts each."""
        table = self.pose_table(world)
        present = world.things()
        return [
            self._answer(guess, table, present) for guess in self._guess(paragraphs, world, starts, table)
        ]

    def _guess(
        self, paragraphs: Sequence[Sequence[str]], world: Navigable, starts: Sequence[Pose], table: PoseTable
    ) -> list[Guess]:
        if not self.actors:
            raise InputError("this model has no actor, so it cannot follow")
        if len(paragraphs) != len(starts):
            raise InputError(f"there are {len(paragraphs)} instructions but {len(starts)} starts")
        numbers = [table.number(world, start) for start in starts]
        read = [
            [sentence for text in texts for sentence in self.reader.read(text, world, start)]
            for texts, start in zip(paragraphs, starts, strict=True)
        ]
        return self.search(read, numbers, table)

    def search(
        self, paragraphs: Sequence[Sequence[Sentence]], starts: Sequence[int], table: PoseTable
    ) -> list[Guess]:
        """Follow texts that have been read, from poses that have been numbered."""
        if self.cutter is not None:
            clauses = iter(
                self.cutter.clauses([sentence for sentences in paragraphs for sentence in sentences])
            )
            paragraphs = [[clause for _ in sentences for clause in next(clauses)] for sentences in paragraphs]
        return Follower(self.actors, self.speakers, table, self.settings).follow(paragraphs, starts)

    def _answer(self, guess: Guess, table: PoseTable, present: set[str]) -> Followed:
        sentences = [pair.sentence for pair in guess.pairs]
        route = table.route(
            guess.pairs[0].poses[0], [own for pair in guess.pairs for own in pair.actions[:-1]]
        )
        sureness = confidence(guess.clues, self.calibration.cpu().numpy())
        unknown = list(dict.fromkeys(word for sentence in sentences for word in sentence.unknown))
        absent = _absent_names(sentences, present)
        reason = None
        if absent:
            reason = f"not on this map: {', '.join(absent)}"
            sureness = 0.0
        elif sureness < self.settings.min_confidence:
            reason = _doubt(guess, unknown, sureness)
        beside = table.beside([pose for pair in guess.pairs for pose in pair.poses])
        named = [thing for sentence in sentences for things in sentence.landmarks() for thing in things]
        landmarks = [thing for thing in dict.fromkeys(named) if thing in beside]
        taken = route.part(0, 0) if reason and self.settings.min_confidence > 0 else route
        return Followed(taken.poses, taken.actions, sureness, reason, route, unknown, landmarks)

    @torch.no_grad()
    def attention(self, text: str, world: Navigable, start: Pose) -> list[SentenceAttention]:
        """Follow a text, and return each sentence's words, its actions and the mean attention."""
        table = self.pose_table(world)
        [guess] = self._guess([[text]], world, [start], table)
        memories: list[Tensor | None] = [None] * len(self.actors)
        results = []
        for pair in guess.pairs:
            batch = table.batch([pair], self.actors[0].device)
            scores = [actor.score(batch, memory) for actor, memory in zip(self.actors, memories, strict=True)]
            memories = [score.memory for score in scores]
            weights = torch.stack([score.attention for score in scores]).mean(0)[..., 0].cpu().numpy()
            results.append(SentenceAttention(list(pair.sentence.tokens), list(pair.actions), weights))
        return results

    def describe(self, poses: Sequence[Pose], world: Navigable, say_heading: bool = False) -> Description:
        """Return an instruction for a path of poses, the start included. The actors have followed it.

        Args:
            say_heading: Begin with "face north" or the like, for a walker who may be facing any way.
        """
        [description] = self.describe_all([poses], world)
        return description.facing(world.look(poses[0]).heading) if say_heading else description

    def describe_all(self, paths: Sequence[Sequence[Pose]], world: Navigable) -> list[Description]:
        """Describe many paths on one map, in batches."""
        if not self.speakers:
            raise InputError("this model has no speaker, so it cannot describe")
        describer = Describer(
            speakers=self.tuned or self.speakers,
            listeners=self.actors,
            follow=lambda texts, starts: self.follow_all(texts, world, starts),
            reader=self.reader,
            table=self.pose_table(world),
            world=world,
            settings=self.settings,
        )
        return describer.describe([world.trace(path) for path in paths])

    def save(self, path: StrPath) -> None:
        """Write a model file. It has all the networks, also those that ``decoding`` has set aside."""
        n_tuned = len(list(self.networks["tuned"].children()))
        metadata = Metadata(
            self.settings, self.vocabulary.words, self.things, n_tuned, self.trained_on, self.layout.name
        )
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


def _absent_names(sentences: Sequence[Sentence], present: set[str]) -> list[str]:
    """Return the words that name only things which the map lacks."""
    words = [
        sentence.tokens[position]
        for sentence in sentences
        for position, things in sentence.names().items()
        if present.isdisjoint(things)
    ]
    return list(dict.fromkeys(words))


def _doubt(guess: Guess, unknown: list[str], sureness: float) -> str:
    """Say why an answer's confidence is low."""
    if guess.clues.finishing >= 0.5:
        cause = f"the likeliest route has only a {sureness:.0%} chance of being the one meant"
        return f"{cause}; unknown words: {', '.join(unknown)}" if unknown else cause
    if unknown:
        return f"neither a known word nor on this map: {', '.join(unknown)}"
    return "it is not an instruction that can be carried out from here"


class Actor(Model):
    """A model that was trained to follow. Make one with ``train_actor`` or ``load``."""

    kind = "actor"


class Speaker(Model):
    """A model that was trained to describe. Make one with ``train_speaker``, ``train_joint`` or ``load``."""

    kind = "speaker"
