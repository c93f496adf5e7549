"""How a model is built, trained and decoded."""

from dataclasses import asdict, dataclass
from typing import Annotated, Literal

from msgspec import Meta

from rl_core.runtime.settings import check_settings, with_defaults

# The file of sentences in a SAIL folder, unless another is named.
SENTENCE_FILE = "SingleSentence.xml"

# What is trained: a model that follows, one that describes, or a speaker that is rewarded for being followed.
Kind = Literal["actor", "speaker", "joint"]
Observation = Literal["grounded", "bag", "walls", "none"]
Reward = Literal["success", "likelihood"]
_WordCount = Annotated[int, Meta(ge=1, le=10_000)]
_NetworkCount = Annotated[int, Meta(ge=0, le=32)]
_BeamWidth = Annotated[int, Meta(ge=1, le=64)]

_PRESETS: dict[str, dict[str, object]] = {
    "default": {"observation": "grounded", "actors": 3, "speakers": 2, "beam": 8, "min_count": 2},
    "paper": {"observation": "bag", "beam": 1, "min_count": 4},
}


@dataclass(frozen=True)
class Settings:
    """A setting left at ``None`` follows the preset."""

    epochs: Annotated[int, Meta(ge=1, le=10_000)] = 30
    """Passes over the training sentences, for each network."""
    hidden: Annotated[int, Meta(ge=1, le=1024)] = 64
    """The width of word vectors and of each LSTM."""
    dropout: Annotated[float, Meta(ge=0, le=0.9)] = 0.3
    """The share of activations dropped in training."""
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
    """Networks that follow, averaged: 3. A speaker's are its listeners, and it may have none."""
    speakers: _NetworkCount | None = None
    """Networks that describe, averaged: 2. An actor's rerank its routes, and it may have none."""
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

    def __post_init__(self) -> None:
        check_settings(self)

    def resolved(self, kind: Kind) -> "ResolvedSettings":
        """Return these settings with the preset's values, for this kind of training, in place of ``None``."""
        # A preset that does not say how many networks there are has one on each side that is needed.
        needed = {
            "actors": 0 if kind == "speaker" else 1,
            "speakers": 0 if kind == "actor" and self.synthetic == "none" else 1,
        }
        complete = with_defaults(self, needed | _PRESETS[self.preset])
        return ResolvedSettings(**asdict(complete))


@dataclass(frozen=True, kw_only=True)
class ResolvedSettings(Settings):
    """Settings in which nothing is left to the preset. ``Settings.resolved`` makes them."""

    min_count: _WordCount
    observation: Observation
    actors: _NetworkCount
    speakers: _NetworkCount
    beam: _BeamWidth
