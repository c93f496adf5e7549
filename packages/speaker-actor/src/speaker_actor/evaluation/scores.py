"""An actor's accuracy, and a speaker's BLEU and how often it is followed."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from rl_core import InputError
from speaker_actor.data.corpus import Corpus, Example
from speaker_actor.data.vocabulary import words_of
from speaker_actor.evaluation.answers import described, follow_paragraphs, followed
from speaker_actor.model import Model

# Results by name, as the user gets them and as ``--json`` prints them.
Report = dict[str, Any]
# A long route has at least this many actions.
LONG_ROUTE = 3
_SUREST_SHARE = 0.7


class Successes(NamedTuple):
    """Whether an actor's best guess was right on each text and paragraph, and how sure it was."""

    sentences: list[bool]
    paragraphs: list[bool]
    confidences: list[float]
    understood: list[bool]


def evaluate(model: Model, corpus: Corpus, judge: Model | None = None) -> Report:
    """Score each side that a model holds, as ``evaluate_actor`` and ``evaluate_speaker`` do."""
    if not corpus.examples:
        raise InputError("there is no sentence to evaluate on")
    report: Report = {}
    if model.actors:
        report |= evaluate_actor(model, corpus)
    if model.speakers or judge is not None:
        report |= evaluate_speaker(model, corpus, judge)
    report["training_sentences"] = model.trained_on["sentences"]
    report["maps_seen_in_training"] = [name for name in corpus.maps if name in model.trained_on["maps"]]
    return report


def evaluate_actor(actor: Model, corpus: Corpus) -> Report:
    """Return accuracy, as ``successes`` defines it, and how well the confidence tells right from wrong."""
    sentences, paragraphs, confidences, understood = successes(actor, corpus)
    accuracies = {"sentence_accuracy": fmean(sentences), "paragraph_accuracy": fmean(paragraphs)}
    if corpus.layout.name == "streets":
        accuracies = {"task_completion": fmean(paragraphs), **accuracies}
    return {
        **accuracies,
        **score_confidence(sentences, confidences, understood),
        "sentences": len(sentences),
        "paragraphs": len(paragraphs),
    }


def score_confidence(
    right: Sequence[bool], confidences: Sequence[float], understood: Sequence[bool]
) -> Report:
    """The calibration error is the mean gap between confidence and accuracy, in ten bins of equal width."""
    is_right = np.array(right)
    sureness = np.array(confidences)
    surest = np.argsort(-sureness, kind="stable")[: math.ceil(_SUREST_SHARE * len(right))]
    gaps = np.bincount((10 * sureness).astype(int).clip(max=9), sureness - is_right)
    return {
        "understood": fmean(understood),
        "wrong_without_warning": float(np.mean(~is_right & understood)),
        "accuracy_of_surest_70": float(is_right[surest].mean()),
        "calibration_error": float(np.abs(gaps).sum() / len(right)),
    }


def successes(actor: Model, corpus: Corpus) -> Successes:
    """Follow each text alone, and each paragraph. An unknown start heading becomes 0°.

    On a grid, a sentence is right if it ends at its path's last place and heading, and a paragraph if it ends
    at its last sentence's last place. In streets, either is right within a step of its goal.
    """
    answers = follow_paragraphs(actor, [[example] for example in corpus.examples])
    answer_by_id = {id(example): answer for example, answer in zip(corpus.examples, answers, strict=True)}
    sentences = [own.ends_at(answer_by_id[id(own)].best_guess.poses[-1]) for own in corpus.examples]

    # A paragraph of one text has just been followed.
    all_paragraphs = corpus.paragraphs()
    of_longer = iter(follow_paragraphs(actor, [own for own in all_paragraphs if len(own) > 1]))
    paragraphs = []
    for *earlier, last in all_paragraphs:
        end = (next(of_longer) if earlier else answer_by_id[id(last)]).best_guess.poses[-1]
        paragraphs.append(last.ends_at(end) or last.world.place_of(end) == last.world.place_of(last.path[-1]))
    return Successes(
        sentences, paragraphs, [own.confidence for own in answers], [own.understood for own in answers]
    )


def is_long(example: Example) -> bool:
    return len(example.world.trace(example.path).actions) >= LONG_ROUTE


def evaluate_speaker(speaker: Model, corpus: Corpus, judge: Model | None = None) -> Report:
    """Describe each of the corpus's paths, and score the texts as ``score_descriptions`` does."""
    texts = described(speaker, corpus.examples)
    long = [text for text, example in zip(texts, corpus.examples, strict=True) if is_long(example)]
    return {
        **score_descriptions(texts, corpus.examples, judge),
        "passes_its_check": fmean(text.understood for text in texts) if speaker.actors else None,
        "names_a_landmark": fmean(bool(text.landmarks) for text in long) if long else None,
    }


def score_descriptions(texts: Sequence[str], examples: Sequence[Example], judge: Model | None) -> Report:
    """Return BLEU against the examples' sentences and, with a ``judge``, how often that actor follows.

    Sentence BLEU is sacreBLEU's, with exponential smoothing and no order longer than the sentence.
    """
    from sacrebleu.metrics import BLEU

    hypotheses = [" ".join(words_of(text)) if text else "" for text in texts]
    references = [" ".join(words_of(example.text)) for example in examples]
    sentence_bleu = BLEU(tokenize="none", effective_order=True)
    corpus_bleu = BLEU(tokenize="none", force=True)
    scores = [
        sentence_bleu.sentence_score(hypothesis, [reference])
        for hypothesis, reference in zip(hypotheses, references, strict=True)
    ]
    long_rows = [row for row, example in enumerate(examples) if is_long(example)]
    report: Report = {
        "sentence_bleu": fmean(score.score for score in scores) / 100,
        "corpus_bleu": corpus_bleu.corpus_score(hypotheses, [references]).score / 100,
        "repeats_a_word": fmean(map(_repeats_a_word, hypotheses)),
        "sentences": len(examples),
        "long_routes": len(long_rows),
    }
    if judge is not None:
        right = followed(judge, examples, texts)
        report["followed"] = fmean(right)
        report["followed_on_long_routes"] = fmean(right[row] for row in long_rows) if long_rows else None
    return report


def _repeats_a_word(text: str) -> bool:
    return any(word == following for word, following in pairwise(text.split()))
