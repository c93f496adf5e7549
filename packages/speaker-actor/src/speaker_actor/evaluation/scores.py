"""An actor's accuracy, and a speaker's BLEU and how often it is followed."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean
from typing import Any

from rl_core import InputError
from speaker_actor.data.corpus import Corpus, Example
from speaker_actor.data.vocabulary import split_sentences, words_of
from speaker_actor.model import Model
from speaker_actor.worlds.grid import Pose, World

LONG_ROUTE = 3


def evaluate(model: Model, corpus: Corpus, judge: Model | None = None) -> dict[str, Any]:
    """Score an actor as ``evaluate_actor`` does, or a speaker as ``evaluate_speaker`` does."""
    if not corpus.examples:
        raise InputError("there is no sentence to evaluate on")
    as_speaker = judge is not None or model.kind == "speaker"
    return (evaluate_speaker(model, corpus, judge) if as_speaker else evaluate_actor(model, corpus)) | {
        "training_sentences": model.trained_on.get("sentences"),
        "maps_seen_in_training": [name for name in corpus.maps if name in model.trained_on["maps"]],
    }


def evaluate_actor(actor: Model, corpus: Corpus) -> dict[str, Any]:
    """Return sentence and paragraph accuracy. An unknown start heading becomes 0°.

    A sentence is right if it ends at its path's last position and heading. A paragraph's sentences
    are followed one from where the other stopped; it is right if it ends at the last one's position.
    """
    ends = _ends(actor, [[example] for example in corpus.examples])
    sentences = [example.ends_at(end) for example, end in zip(corpus.examples, ends, strict=True)]
    paragraphs = arrived(actor, corpus, dict(zip(map(id, corpus.examples), ends, strict=True)))
    return {
        "sentence_accuracy": fmean(sentences),
        "paragraph_accuracy": fmean(paragraphs),
        "sentences": len(sentences),
        "paragraphs": len(paragraphs),
    }


def arrived(actor: Model, corpus: Corpus, known: Mapping[int, Pose] | None = None) -> list[bool]:
    """Say whether the actor ends each paragraph at the right place.

    Args:
        known: Where it ends each example alone, by ``id``, which settles paragraphs of one sentence.
    """
    paragraphs, known = corpus.paragraphs(), known or {}
    settled = [known.get(id(own[0])) if len(own) == 1 else None for own in paragraphs]
    others = iter(_ends(actor, [own for own, end in zip(paragraphs, settled, strict=True) if not end]))
    return [
        (end or next(others))[:2] == tuple(own[-1].path[-1][:2])
        for end, own in zip(settled, paragraphs, strict=True)
    ]


def followed(actor: Model, examples: Sequence[Example], texts: Sequence[str] | None = None) -> list[bool]:
    """Say whether the actor ends where each example does, given its text or else one of ``texts``."""
    if texts is not None:
        examples = [replace(example, text=text) for example, text in zip(examples, texts, strict=True)]
    ends = _ends(actor, [[example] for example in examples])
    return [example.ends_at(end) for example, end in zip(examples, ends, strict=True)]


def described(speaker: Model, examples: Sequence[Example]) -> list[str]:
    """Return the speaker's instruction for each example's path."""
    return _by_map(
        examples, lambda world, rows: speaker.describe_all([examples[row].path for row in rows], world)
    )


def is_long(example: Example) -> bool:
    return len(example.world.trace(example.path).actions) >= LONG_ROUTE


def evaluate_speaker(speaker: Model, corpus: Corpus, judge: Model | None = None) -> dict[str, Any]:
    """Return BLEU against the corpus's sentences and, with a ``judge``, how often that actor follows.

    Sentence BLEU is sacreBLEU's, with exponential smoothing and no order longer than the sentence. The
    lenient one takes the precision of an order without any match for 1.
    """
    return score_descriptions(described(speaker, corpus.examples), corpus.examples, judge)


def score_descriptions(
    texts: Sequence[str], examples: Sequence[Example], judge: Model | None
) -> dict[str, Any]:
    from sacrebleu.metrics import BLEU

    ours, theirs = (
        [" ".join(words_of(text)) for text in side] for side in (texts, [e.text for e in examples])
    )
    one, whole = BLEU(tokenize="none", effective_order=True), BLEU(tokenize="none", force=True)
    long = [row for row, example in enumerate(examples) if is_long(example)]
    scores = [one.sentence_score(said, [wanted]) for said, wanted in zip(ours, theirs, strict=True)]
    results = {
        "sentence_bleu": fmean(score.score for score in scores) / 100,
        "lenient_sentence_bleu": fmean(map(_lenient, scores)),
        "corpus_bleu": whole.corpus_score(ours, [theirs]).score / 100,
        "repeats_a_word": fmean(any(a == b for a, b in pairwise(text.split())) for text in ours),
        "sentences": len(examples),
        "long_routes": len(long),
    }
    if judge is not None:
        right = followed(judge, examples, texts)
        results |= {
            "followed": fmean(right),
            "followed_on_long_routes": fmean(right[row] for row in long) if long else None,
        }
    return results


def _lenient(score: Any) -> float:
    precisions = [right / all_ for right, all_ in zip(score.counts, score.totals, strict=True) if right]
    return score.bp * math.prod(precisions) ** (1 / 4) if precisions else 0.0


def _ends(actor: Model, paragraphs: Sequence[Sequence[Example]]) -> list[Pose]:
    def follow(world: World, rows: list[int]) -> list[Pose]:
        texts = [[part for one in paragraphs[row] for part in split_sentences(one.text)] for row in rows]
        starts = [world.trace(paragraphs[row][0].path[:1]).poses[0] for row in rows]
        return [route.poses[-1] for route in actor.follow_sentences(texts, world, starts)]

    return _by_map([own[0] for own in paragraphs], follow)


def _by_map(examples: Sequence[Example], work: Callable[[World, list[int]], Sequence[Any]]) -> list[Any]:
    rows: dict[World, list[int]] = {}
    for row, example in enumerate(examples):
        rows.setdefault(example.world, []).append(row)
    results = {
        row: one for world, own in rows.items() for row, one in zip(own, work(world, own), strict=True)
    }
    return [results[row] for row in range(len(examples))]
