"""The loop over epochs, which keeps the best model on the dev set, and a checkpoint."""

import sys
from collections.abc import Sequence
from dataclasses import asdict

from backtrack_parser.arrays import Floats
from backtrack_parser.encoders import WordPartEncoder
from backtrack_parser.encoders.hashing import part_keys
from backtrack_parser.evaluation.scores import accuracies
from backtrack_parser.model import Model, Weights
from backtrack_parser.model.file import PACKAGE
from backtrack_parser.parser import Parser
from backtrack_parser.sentence import Sentence
from backtrack_parser.training.learner import Learner
from rl_core.checkpoint import Checkpoint, fingerprint
from rl_core.runtime.errors import StrPath
from rl_core.runtime.progress import progress_bar

# Before this share of the epochs the learning rate is high, and a good score on a small dev set is only luck.
_FIRST_CANDIDATE = 0.85


class Run:
    """A training run. Making one checks the checkpoint, so that a wrong one is refused before any work."""

    def __init__(
        self, learner: Learner, dev: Sequence[Sentence], checkpoint: StrPath | None, resume: bool
    ) -> None:
        self._learner = learner
        self._dev = dev
        # A checkpoint restores arrays in place, so the best epoch's are copied into those of this snapshot.
        self._best_encoder, self._best_weights = learner.snapshot()
        corpus = learner.corpus
        data = fingerprint(
            corpus.gold,
            corpus.form_rows,
            part_keys(corpus.forms),
            self._best_encoder.embeddings,
            self._best_weights.output,
            [sentence.words for sentence in dev],
        )
        self._checkpoint = Checkpoint(checkpoint, PACKAGE, asdict(learner.settings) | {"data": data}, resume)

    def latest_model(self) -> Model:
        """Return the model as it is now."""
        encoder, weights = self._learner.snapshot()
        return Model(self._learner.layout, encoder, weights)

    def fit(self, show_progress: bool) -> tuple[Model, dict[str, float]]:
        """Train to the end, and return the best model of the last epochs with its scores on the dev set."""
        learner = self._learner
        epochs = learner.settings.epochs
        best_arrays = _named_arrays(self._best_encoder, self._best_weights)
        shown_scores: dict[str, float] = {}
        with progress_bar("Training", 1.0, show=show_progress) as update_bar:
            for epoch in self._checkpoint.count(epochs, learner.state() | best_arrays):
                for progress in learner.run_epoch(epoch):
                    update_bar(progress, **shown_scores)
                is_candidate = epoch + 1 >= _FIRST_CANDIDATE * epochs
                is_watched = show_progress and sys.stderr.isatty()
                if not (is_candidate or is_watched):
                    continue
                encoder, weights = learner.snapshot()
                parsed = Parser(Model(learner.layout, encoder, weights)).parse(self._dev)
                scores = accuracies(parsed, self._dev)
                shown_scores = {name: scores[name] for name in ("upos", "las") if name in scores}
                if is_candidate and sum(scores.values()) >= sum(
                    self._checkpoint.notes.get("scores", {}).values()
                ):
                    self._checkpoint.notes["scores"] = scores
                    for name, array in _named_arrays(encoder, weights).items():
                        best_arrays[name][:] = array
        return Model(learner.layout, self._best_encoder, self._best_weights), self._checkpoint.notes["scores"]


def _named_arrays(encoder: WordPartEncoder, weights: Weights) -> dict[str, Floats]:
    arrays = {"embeddings": encoder.embeddings, **weights._asdict()}
    return {f"best/{name}": array for name, array in arrays.items()}
