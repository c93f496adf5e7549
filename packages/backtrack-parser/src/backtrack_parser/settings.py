"""What can be chosen about a model and its training."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from msgspec import Meta

from rl_core.runtime.errors import InputError
from rl_core.runtime.settings import Share, check_settings

PACKAGE = "backtrack-parser"

Machine = Literal["tagger", "parser", "tagparser"]
Regime = Literal["sl", "rl", "rlb"]
Preset = Literal["default", "paper"]
BackTo = Literal["first-doubt", "least-certain"]
Drafts = Literal["none", "ahead", "all"]
Split = Literal["text", "lines", "words"]
Input = Literal["auto", "conllu", "text", "lines", "words"]
Output = Literal["conllu", "json"]

BATCH_WORDS = 250
_FARTHEST_MOVE = 0.004
# A model file is held to the same limits.
MAX_BACKS = 8
Lookahead = Annotated[int, Meta(ge=0, le=3)]
Reach = Annotated[int, Meta(ge=1, le=64)]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A model's shape and training. A setting left at ``None`` follows the preset or the treebank.

    Args:
        machine: What to predict: tags, a tree from given tags, or both.
        regime: Supervised with a dynamic oracle (sl), Q-learning (rl), or Q-learning with BACK (rlb).
        preset: "paper" is the published method: no look-ahead, its rewards and pure Q-learning.
        lookahead: Words to the right that are visible on a first reading, 0 to 3.
        backs: BACKs that each word may launch, and may receive.
        back_to: "first-doubt" waits for the end of the sentence, or of BACK's reach, and returns to the
            first doubtful word. "least-certain" may return to the least certain one at any moment.
        reach: How many words BACK can undo. By default 64 for "first-doubt", otherwise 4; 1 in the paper.
        trust: A decision with a higher probability than this is not reconsidered, except in training.
        back_price: The cost of a BACK that undoes no error. A higher price gives fewer BACKs.
        drafts: What a second reading sees of the undone analysis: nothing, the part to the right, or all.
        always_back: Go back whenever it is allowed: a control for the learned choice.
        discount: The γ of Q-learning.
        imitation: Weight of the oracle's teaching beside Q-learning; 0 is pure Q-learning.
        exploration: The share of random actions at the start; it falls to a fifth of that.
        epochs: Passes over the training data. By default 25, or 4 to fine-tune; more for a tiny treebank
            and fewer for a huge one.
        hidden: Units in the hidden layer.
        embedding: Width of a word's vector.
        dropout: The share of each word's vector that is dropped in training. By default 0.35, or 0.25
            with unlabelled prose.
        learning_rate: AdamW's highest rate. By default 0.003, and far less to fine-tune.
        encoder_epochs: The second reader's passes over the treebank. By default 24, and fewer for a huge one.
        labelled_words: How many words of the unlabelled prose the second reader labels, at most.
        seed: Seeds every random choice.
    """

    machine: Machine = "tagparser"
    regime: Regime = "rlb"
    preset: Preset = "default"
    lookahead: Lookahead | None = None
    backs: Annotated[int, Meta(ge=1, le=MAX_BACKS)] = 1
    back_to: BackTo | None = None
    reach: Reach | None = None
    trust: Share | None = None
    back_price: Annotated[float, Meta(ge=0, le=100)] | None = None
    drafts: Drafts | None = None
    always_back: bool = False
    discount: Share | None = None
    imitation: Annotated[float, Meta(ge=0, le=100)] | None = None
    exploration: Share | None = None
    epochs: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    hidden: Annotated[int, Meta(ge=1, le=2048)] = 160
    embedding: Annotated[int, Meta(ge=1, le=1024)] = 64
    dropout: Annotated[float, Meta(ge=0, le=0.9)] | None = None
    learning_rate: Annotated[float, Meta(ge=1e-6, le=1)] | None = None
    encoder_epochs: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    labelled_words: Annotated[int, Meta(ge=100, le=20_000_000)] = 600_000
    seed: Annotated[int, Meta(ge=0, le=2**32 - 1)] = 0

    def __post_init__(self) -> None:
        check_settings(self)
        if self.always_back and self.regime != "rlb":
            raise InputError(f"always_back needs the regime rlb, not {self.regime}")


@dataclass(frozen=True, kw_only=True)
class ResolvedSettings:
    """`Settings` with nothing left open."""

    machine: Machine
    regime: Regime
    preset: Preset
    lookahead: int
    backs: int
    back_to: BackTo
    reach: int
    trust: float
    back_price: float
    drafts: Drafts
    always_back: bool
    discount: float
    imitation: float
    exploration: float
    epochs: int
    hidden: int
    embedding: int
    dropout: float
    learning_rate: float
    encoder_epochs: int
    labelled_words: int
    seed: int


def resolve(
    settings: Settings, training_words: int, fine_tuning: bool = False, has_prose: bool = False
) -> ResolvedSettings:
    """Fill in the settings that are left at ``None``, from the preset and the size of the treebank."""
    preset = _preset(settings.preset)
    back_to = settings.back_to or preset.back_to
    epochs = settings.epochs or _default_epochs(25, 5_000_000, training_words, fine_tuning)
    defaults = Settings(
        reach=64 if back_to == "first-doubt" else 4,
        epochs=epochs,
        dropout=0.25 if has_prose else 0.35,
        learning_rate=gentle_rate(epochs * training_words / BATCH_WORDS) if fine_tuning else 0.003,
        encoder_epochs=_default_epochs(24, 2_500_000, training_words, fine_tuning),
    )
    return ResolvedSettings(**(_given(defaults) | _given(preset) | _given(settings)))


def _preset(name: Preset) -> Settings:
    if name == "paper":
        return Settings(
            lookahead=0,
            back_to="least-certain",
            reach=1,
            back_price=1.0,
            trust=1.0,
            drafts="none",
            discount=0.9,
            imitation=0.0,
            exploration=0.3,
        )
    return Settings(
        lookahead=2,
        back_to="first-doubt",
        back_price=0.2,
        trust=0.95,
        drafts="ahead",
        discount=0.0,
        imitation=1.0,
        exploration=0.1,
    )


def _given(settings: Settings) -> dict[str, Any]:
    return {name: value for name, value in vars(settings).items() if value is not None}


def _default_epochs(usual: int, most_words: int, training_words: int, fine_tuning: bool) -> int:
    # A huge treebank is read for about `most_words` in all, but at least five times.
    most = max(5, round(most_words / training_words))
    if fine_tuning:
        return min(4, most)
    # A tiny one is read until enough words have been seen, but at most a hundred times.
    least = min(100, 100_000 // training_words)
    return max(min(usual, most), least)


def gentle_rate(n_steps: float) -> float:
    """Return the learning rate for fine-tuning in so many steps.

    A step moves a weight by about the rate at most. So this bounds how far the model can stray.
    """
    return min(max(_FARTHEST_MOVE / n_steps, 1e-6), 1e-4)
