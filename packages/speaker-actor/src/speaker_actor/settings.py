"""How a model is built, trained and decoded."""

from dataclasses import asdict, dataclass
from typing import Annotated, Literal

from msgspec import Meta

from rl_core.runtime.settings import check_settings, with_defaults

# The file of sentences in a SAIL folder, unless another is named.
SENTENCE_FILE = "SingleSentence.xml"

# What is trained: a model that follows, one that describes, or a speaker that is rewarded for being followed.
Kind = Literal["actor", "speaker", "joint"]
WorldKind = Literal["grid", "streets"]
Observation = Literal["grounded", "bag", "walls", "none"]
Reward = Literal["success", "likelihood"]
_WordCount = Annotated[int, Meta(ge=1, le=10_000)]
_NetworkCount = Annotated[int, Meta(ge=0, le=32)]
_BeamWidth = Annotated[int, Meta(ge=1, le=64)]
_Epochs = Annotated[int, Meta(ge=1, le=10_000)]
_SentenceCount = Annotated[int, Meta(ge=0, le=100_000)]
_Share = Annotated[float, Meta(ge=0, le=1)]
_Dropout = Annotated[float, Meta(ge=0, le=0.9)]
MOST_NATS = 100
_Nats = Annotated[float, Meta(ge=0, le=MOST_NATS)]

_PRESETS: dict[str, dict[str, object]] = {
    "default": {
        "observation": "grounded",
        "beam": 8,
        "min_count": 2,
        "own_names": True,
        "min_confidence": 0.5,
        "landmark_bonus": 3.0,
    },
    "paper": {
        "observation": "bag",
        "beam": 1,
        "min_count": 4,
        "own_names": False,
        "min_confidence": 0.0,
        "landmark_bonus": 0.0,
    },
}
_WORLD_DEFAULTS: dict[WorldKind, dict[str, object]] = {
    "grid": {"epochs": 30, "generated": 0, "actors": 3, "speakers": 2, "dropout": 0.3},
    "streets": {"epochs": 12, "generated": 5000, "actors": 2, "speakers": 1, "dropout": 0.2},
}


@dataclass(frozen=True)
class Settings:
    """A setting left at ``None`` follows the preset, and the kind of world."""

    epochs: _Epochs | None = None
    """Passes over the training sentences, for each network: 30 on a grid, and 12 in streets."""
    hidden: Annotated[int, Meta(ge=1, le=1024)] = 64
    """The width of word vectors and of each LSTM."""
    dropout: _Dropout | None = None
    """The share of activations dropped in training: 0.3 on a grid, and 0.2 in streets."""
    learning_rate: Annotated[float, Meta(ge=0, le=1)] = 6e-3
    """The peak step size."""
    batch_size: Annotated[int, Meta(ge=1, le=10_000)] = 48
    """Sentences in a gradient step."""
    min_count: _WordCount | None = None
    """Words seen fewer times are unknown: 2, or 4 in the thesis."""
    preset: Literal["default", "paper"] = "default"
    """"paper" is the thesis's method: one greedy network that sees a bag of things."""
    observation: Observation | None = None
    """What the networks see. Only grounded has a lexicon."""
    actors: _NetworkCount | None = None
    """Networks that follow, averaged: 3, or 2 in streets. A speaker's listen, and it may have none."""
    speakers: _NetworkCount | None = None
    """Networks that describe, averaged: 2, or 1 in streets. An actor's rerank, and it may have none."""
    beam: _BeamWidth | None = None
    """Routes or sentences kept while decoding: 8. With 1, decoding is greedy and nothing is reranked."""
    pragmatics: Annotated[float, Meta(ge=0, le=1)] = 0.3
    """The other side's weight when candidates are ranked."""
    memory: Literal["none", "encoder", "decoder", "both"] = "none"
    """What an actor carries from one sentence of a paragraph to the next."""
    synthetic: Literal["none", "supervised", "reinforce"] = "none"
    """How actors also learn from the speakers' sentences for generated routes and maps."""
    reward: Reward = "success"
    """In joint training, what the speaker earns: the actor's arrival, or its log-likelihood of the route."""
    reward_weight: Annotated[float, Meta(ge=0, le=1)] = 0.5
    """λ, the weight of reinforcement against the supervised loss."""
    joint_steps: Annotated[int, Meta(ge=1, le=1_000_000)] = 200
    """Gradient steps of joint training."""
    generated: _SentenceCount | None = None
    """Generated English sentences in each epoch, beside the corpus's: 0 on a grid, and 5,000 in streets."""
    bearings: bool | None = None
    """Networks have a compass, know the way to each thing, and may give up. So by default with generated."""
    own_names: bool | None = None
    """The name that a map gives a thing names it, with no training. So but for the preset paper."""
    min_confidence: _Share | None = None
    """An answer with less is not understood: 0.5. With 0, the best guess is always given, uncalibrated."""
    landmark_bonus: _Nats | None = None
    """What a description of a leg earns, in nats, for naming a landmark: 3."""

    def __post_init__(self) -> None:
        check_settings(self)

    def resolved(self, kind: Kind, world: WorldKind = "grid") -> "ResolvedSettings":
        """Return these settings with the preset's values, for this kind of training, in place of ``None``."""
        # The thesis has one network on each side that is needed.
        needed = {
            "actors": 0 if kind == "speaker" else 1,
            "speakers": 0 if kind == "actor" and self.synthetic == "none" else 1,
        }
        defaults = _WORLD_DEFAULTS[world] | _PRESETS[self.preset]
        complete = with_defaults(self, defaults | needed if self.preset == "paper" else defaults)
        complete = with_defaults(complete, {"bearings": bool(complete.generated)})
        return ResolvedSettings(**asdict(complete))


@dataclass(frozen=True, kw_only=True)
class ResolvedSettings(Settings):
    """Settings in which nothing is left to the preset. ``Settings.resolved`` makes them."""

    min_count: _WordCount
    observation: Observation
    actors: _NetworkCount
    speakers: _NetworkCount
    beam: _BeamWidth
    epochs: _Epochs
    dropout: _Dropout
    generated: _SentenceCount
    bearings: bool
    own_names: bool
    min_confidence: _Share
    landmark_bonus: _Nats
