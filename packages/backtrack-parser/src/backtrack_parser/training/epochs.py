"""The loop over epochs, which keeps the best model on the dev set, and a checkpoint."""

import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

from backtrack_parser.arrays import Floats
from backtrack_parser.encoders import WordPartEncoder
from backtrack_parser.encoders.hashing import part_keys
from backtrack_parser.evaluation.scores import accuracies
from backtrack_parser.io.vectors import Vectors
from backtrack_parser.model import Model, Weights
from backtrack_parser.model.migration import migrate
from backtrack_parser.parser import Parser
from backtrack_parser.sentence import Sentence
from backtrack_parser.settings import PACKAGE
from backtrack_parser.training.learner import Learner
from rl_core.runtime.checkpoint import Checkpoint, fingerprint
from rl_core.runtime.errors import StrPath
from rl_core.runtime.progress import progress_bar

# Before this share of the epochs the learning rate is high, and a good score on a small dev set is only luck.
_FIRST_CANDIDATE = 0.85


@dataclass
class _Best:
    """The dev scores of the best epoch so far."""

    scores: dict[str, float] = field(default_factory=dict)


class Run:
    """A training run. Making one checks the checkpoint, so that a wrong one is refused before any work."""

    def __init__(
        self,
        learner: Learner,
        dev: Sequence[Sentence],
        init: Model | None,
        vectors: Vectors | None,
        checkpoint: StrPath | None,
        resume: bool,
    ) -> None:
        self._learner = learner
        self._dev = dev
        # A checkpoint restores arrays in place, so the best epoch's are copied into those of this snapshot.
        self._best_encoder, self._best_weights = learner.snapshot()
        corpus = learner.corpus
        identity = {
            **asdict(learner.settings),
            "init": fingerprint(*init.weights) if init else None,
            "vectors": fingerprint(vectors.keys, vectors.values) if vectors else None,
            "data": fingerprint(
                corpus.gold,
                corpus.form_rows,
                part_keys(corpus.forms),
                self._best_encoder.embeddings,
                self._best_weights.output,
                [sentence.words for sentence in dev],
            ),
            "FEATS": fingerprint(corpus.feats, corpus.feats_rows),
            "dev": fingerprint([[sentence.upos, sentence.heads, sentence.deprels] for sentence in dev]),
        }
        self._checkpoint = Checkpoint(checkpoint, PACKAGE, identity, resume, migrate)

    def latest_model(self) -> Model:
        """Return the model as it is now."""
        encoder, weights = self._learner.snapshot()
        return Model(self._learner.layout, encoder, weights)

    def fit(self, show_progress: bool) -> Model:
        """Train to the end, and return the best model of the last epochs, or without a dev set the last."""
        learner = self._learner
        epochs = learner.settings.epochs
        best_arrays = _named_arrays(self._best_encoder, self._best_weights)
        best = _Best()
        shown_scores: dict[str, float] = {}
        with progress_bar("Training", 1.0, show=show_progress) as update_bar:
            for epoch in self._checkpoint.count(epochs, {**learner.state(), **best_arrays}, best):
                for progress in learner.run_epoch(epoch):
                    update_bar(progress, **shown_scores)
                is_candidate = epoch + 1 >= _FIRST_CANDIDATE * epochs
                is_watched = show_progress and sys.stderr.isatty()
                if not (self._dev and (is_candidate or is_watched)):
                    continue
                encoder, weights = learner.snapshot()
                parsed = Parser(Model(learner.layout, encoder, weights)).parse(self._dev)
                scores = accuracies(parsed, self._dev)
                shown_scores = {name: scores[name] for name in ("upos", "las") if name in scores}
                if is_candidate and sum(scores.values()) >= sum(best.scores.values()):
                    best.scores = scores
                    for name, array in _named_arrays(encoder, weights).items():
                        best_arrays[name][:] = array
        if not self._dev:
            return self.latest_model()
        return Model(learner.layout, self._best_encoder, self._best_weights)


def _named_arrays(encoder: WordPartEncoder, weights: Weights) -> dict[str, Floats]:
    arrays = {"embeddings": encoder.embeddings, **weights._asdict()}
    return {f"best/{name}": array for name, array in arrays.items()}
