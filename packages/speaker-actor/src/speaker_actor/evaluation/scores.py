"""An actor's accuracy, and a speaker's BLEU and how often it is followed."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

from rl_core import InputError
from speaker_actor.data.corpus import Corpus, Example
from speaker_actor.data.vocabulary import words_of
from speaker_actor.evaluation.answers import described, final_poses, followed
from speaker_actor.model import Model

if TYPE_CHECKING:
    from sacrebleu.metrics.bleu import BLEUScore

# Results by name, as the user gets them and as ``--json`` prints them.
Report = dict[str, Any]
# A long route has at least this many actions.
LONG_ROUTE = 3


class Successes(NamedTuple):
    """Whether an actor was right on each of a corpus's sentences, and on each of its paragraphs."""

    sentences: list[bool]
    paragraphs: list[bool]


def evaluate(model: Model, corpus: Corpus, judge: Model | None = None) -> Report:
    """Score an actor as ``evaluate_actor`` does, or a speaker as ``evaluate_speaker`` does."""
    if not corpus.examples:
        raise InputError("there is no sentence to evaluate on")
    if judge is not None or model.kind == "speaker":
        report = evaluate_speaker(model, corpus, judge)
    else:
        report = evaluate_actor(model, corpus)
    report["training_sentences"] = model.trained_on["sentences"]
    report["maps_seen_in_training"] = [name for name in corpus.maps if name in model.trained_on["maps"]]
    return report


def evaluate_actor(actor: Model, corpus: Corpus) -> Report:
    """Return sentence and paragraph accuracy, as ``successes`` defines them."""
    sentences, paragraphs = successes(actor, corpus)
    return {
        "sentence_accuracy": fmean(sentences),
        "paragraph_accuracy": fmean(paragraphs),
        "sentences": len(sentences),
        "paragraphs": len(paragraphs),
    }


def successes(actor: Model, corpus: Corpus) -> Successes:
    """Follow each sentence alone, and each paragraph. An unknown start heading becomes 0°.

    A sentence is right if it ends at its path's last place and heading. A paragraph is right if it ends at
    its last sentence's last place.
    """
    sentence_ends = final_poses(actor, [[example] for example in corpus.examples])
    sentences = []
    end_by_id = {}
    for example, end in zip(corpus.examples, sentence_ends, strict=True):
        sentences.append(example.ends_at(end))
        end_by_id[id(example)] = end

    # A paragraph of one sentence has just been followed.
    all_paragraphs = corpus.paragraphs()
    longer_ends = iter(final_poses(actor, [paragraph for paragraph in all_paragraphs if len(paragraph) > 1]))
    paragraphs = []
    for paragraph in all_paragraphs:
        last = paragraph[-1]
        end = next(longer_ends) if len(paragraph) > 1 else end_by_id[id(last)]
        paragraphs.append(last.world.place_of(end) == last.world.place_of(last.path[-1]))
    return Successes(sentences, paragraphs)


def is_long(example: Example) -> bool:
    return len(example.world.trace(example.path).actions) >= LONG_ROUTE


def evaluate_speaker(speaker: Model, corpus: Corpus, judge: Model | None = None) -> Report:
    """Describe each of the corpus's paths, and score the texts as ``score_descriptions`` does."""
    return score_descriptions(described(speaker, corpus.examples), corpus.examples, judge)


def score_descriptions(texts: Sequence[str], examples: Sequence[Example], judge: Model | None) -> Report:
    """Return BLEU against the examples' sentences and, with a ``judge``, how often that actor follows.

    Sentence BLEU is sacreBLEU's, with exponential smoothing and no order longer than the sentence.
    """
    from sacrebleu.metrics import BLEU

    hypotheses = [" ".join(words_of(text)) for text in texts]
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
        "lenient_sentence_bleu": fmean(map(_lenient_bleu, scores)),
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


def _lenient_bleu(score: "BLEUScore") -> float:
    """Return BLEU without smoothing, taking the precision of an order that has no match for 1."""
    orders = zip(score.counts, score.totals, strict=True)
    precisions = [matches / total for matches, total in orders if matches > 0]
    if not precisions:
        return 0.0
    return score.bp * math.prod(precisions) ** (1 / 4)


def _repeats_a_word(text: str) -> bool:
    return any(word == following for word, following in pairwise(text.split()))
