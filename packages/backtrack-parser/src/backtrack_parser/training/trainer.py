"""Training a model from a treebank."""

import os
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.evaluation import mark_words, percentages
from backtrack_parser.io.treebank import Sentences, read_annotated
from backtrack_parser.io.vectors import read_vectors
from backtrack_parser.model import ALWAYS, PACKAGE, Model, lay_out
from backtrack_parser.parser import Parser, load, logit
from backtrack_parser.sentence import Sentence
from backtrack_parser.settings import Settings, resolve
from backtrack_parser.text.learning import learn_segmenter, score_segmenter
from backtrack_parser.training.corpus import encode_corpus
from rl_core.checkpoint import Checkpoint, fingerprint
from rl_core.logistic import fit_logistic
from rl_core.runtime.errors import InputError, StrPath, keeping_last_good
from rl_core.runtime.progress import progress_bar

_WEIGHTS = ("embeddings", "markers", "projection", "symbols", "output", "bias")


def train(
    treebank: Sentences,
    dev: Sentences | None = None,
    settings: Settings | None = None,
    *,
    init: Parser | StrPath | None = None,
    vectors: StrPath | None = None,
    encoding: str | None = None,
    show_progress: bool = True,
    checkpoint: StrPath | None = None,
    resume: bool = False,
    device: str = "cpu",
) -> Parser:
    """Train on a CoNLL-U file or on annotated sentences.

    Args:
        dev: Chooses the epoch that is kept and calibrates the confidences. Without it, one training
            sentence in twenty, and at most 500, are held out.
        init: A model to fine-tune, which gains any new words, tags and labels. It keeps its machine, its
            sizes, its look-ahead and its way of going back.
        vectors: A text file of pretrained word vectors.
        show_progress: Show a bar, if standard error is a terminal.
        checkpoint: A file that keeps the run as it goes. Delete it once the model is saved.
        resume: Go on from ``checkpoint``, if it exists.
        device: Where gradients are computed: ``cpu``, ``cuda`` or ``auto``.
    """
    started, settings = time.process_time(), settings or Settings()
    base = None if init is None else (init if isinstance(init, Parser) else load(init))._model
    settings = _inherit_settings(settings, base) if base else settings
    trees = settings.machine != "tagger"
    sentences = read_annotated(treebank, tags=True, trees=trees, encoding=encoding)
    if dev is None:
        sentences, held_out = _hold_out(sentences)
    else:
        held_out = read_annotated(dev, tags=True, trees=trees, encoding=encoding)
    words = sum(len(sentence.words) for sentence in sentences)
    resolved = resolve(settings, words, fine_tuning=base is not None)
    layout = lay_out(resolved, sentences, base.layout if base else None)
    pretrained = None if vectors is None else read_vectors(vectors, encoding)

    # torch takes seconds to import, so mistakes in the files are reported first.
    from backtrack_parser.training.learner import Learner

    corpus = encode_corpus(sentences, layout)
    learner = Learner(corpus, layout, resolved, base, pretrained, device)
    first = learner.snapshot()
    data = fingerprint(
        corpus.gold, corpus.forms, corpus.keys, first.embeddings, first.output, [s.words for s in held_out]
    )
    keeper = Checkpoint(checkpoint, PACKAGE, asdict(resolved) | {"data": data}, resume)
    segmenter = learn_segmenter(sentences, held_out, resolved.seed, base.segmenter if base else None)
    unfinished: dict[str, Any] = {"settings": asdict(resolved), "trained_on": {}, "dev_scores": {}}
    with keeping_last_good(
        lambda: Parser(replace(learner.snapshot(), description=unfinished, segmenter=segmenter))
    ):
        model, scores = _fit(learner, first, held_out, keeper, show_progress)
    scores |= {f"{name}_f1": f1 for name, f1 in score_segmenter(segmenter, held_out).items()}
    trained_on = {
        **({"file": Path(treebank).name} if isinstance(treebank, str | os.PathLike) else {}),
        "sentences": len(sentences),
        "words": words,
        "dev_sentences": len(held_out),
        "cpu_seconds": round(time.process_time() - started, 1),
        **({"vectors": Path(vectors).name} if vectors else {}),
        **({"init": base.description["trained_on"]} if base else {}),
    }
    description = {"settings": asdict(resolved), "trained_on": trained_on, "dev_scores": scores}
    return Parser(
        replace(model, calibration=_calibrate(model, held_out), description=description, segmenter=segmenter)
    )


def _inherit_settings(settings: Settings, base: Model) -> Settings:
    rules = base.layout.rules
    kept: dict[str, Any] = {
        "machine": base.machine,
        "regime": "rlb" if rules.backs else "sl" if settings.regime == "sl" else "rl",
        "lookahead": rules.lookahead,
        "backs": max(rules.backs, 1),
        "reach": rules.reach,
        "back_to": "first-doubt" if rules.waits else "least-certain",
        "trust": rules.trust,
        "drafts": base.description["settings"].get("drafts"),
        "always_back": rules.back_bias == ALWAYS,
        "hidden": base.output.shape[1],
        "embedding": base.embeddings.shape[1],
    }
    for name, value in kept.items():
        if getattr(settings, name) not in (value, getattr(Settings(), name)):
            raise InputError(f"fine-tuning cannot change {name}, which is {value} in the initial model")
    return replace(settings, **kept)


def _hold_out(sentences: list[Sentence]) -> tuple[list[Sentence], list[Sentence]]:
    if len(sentences) < 2:
        raise InputError("training needs at least two sentences, or a dev set")
    # The same sentences whatever the seed, so that dev scores can be compared.
    chosen = np.random.default_rng(0).permutation(len(sentences))[: min(500, max(1, len(sentences) // 20))]
    held = set(chosen.tolist())
    return [s for index, s in enumerate(sentences) if index not in held], [
        sentences[index] for index in chosen
    ]


def _fit(
    learner: Any, best: Model, dev: Sequence[Sentence], keeper: Checkpoint, show: bool
) -> tuple[Model, dict[str, float]]:
    """Fill ``best`` with the best model on ``dev`` of the last epochs, and return it with its scores."""
    epochs, scores = learner.settings.epochs, dict[str, float]()
    kept = {f"best/{name}": getattr(best, name) for name in _WEIGHTS}
    with progress_bar("Training", 1.0, show=show) as update:
        for epoch in keeper.count(epochs, learner.live() | kept):
            for done in learner.run_epoch(epoch):
                update(done, **{name: scores[name] for name in ("upos", "las") if name in scores})
            # While the learning rate is high, a good score on a small dev set is only luck.
            candidate = epoch + 1 >= 0.85 * epochs
            if candidate or (show and sys.stderr.isatty()):
                model = learner.snapshot()
                scores = percentages(mark_words(Parser(model).parse(dev), dev))
            if candidate and sum(scores.values()) >= sum(keeper.notes.get("scores", {}).values()):
                keeper.notes["scores"] = scores
                for name in _WEIGHTS:
                    getattr(best, name)[:] = getattr(model, name)
    return best, keeper.notes["scores"]


def _calibrate(model: Model, dev: Sequence[Sentence]) -> NDArray[np.float32]:
    parsed, calibration = Parser(model).parse(dev), model.calibration.copy()
    marks = mark_words(parsed, dev)
    for row, (measure, column) in enumerate(
        (("upos", "upos_confidence"), ("las_with_subtypes", "arc_confidence"))
    ):
        if measure in marks:
            logits = logit(np.concatenate([getattr(sentence, column) for sentence in parsed]))
            # Platt's slope and intercept. The prior holds them near (1, 0) when there are few words.
            inputs = np.stack([logits, np.ones_like(logits)], axis=1)
            calibration[row] = fit_logistic(inputs, marks[measure], np.array([1.0, 0.0]), steps=30)
    return calibration
