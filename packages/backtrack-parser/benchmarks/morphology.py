"""Lemmas and features beside the most frequent analysis of each word, and the speed of predicting them."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from runs import read, run

import backtrack_parser
from backtrack_parser import Parser, Sentence
from backtrack_parser.model.inference import in_batches
from backtrack_parser.morphology.scoring import score_morphology
from benchmarking import print_table, timed

# A treebank without an included model gets one with the default settings.
MODELS = {"en_ewt": "en", "fr_sequoia": "fr", "pt_bosque": None}
MEASURES = ("lemmas", "xpos", "ufeats")
REPEATS = 5


def most_frequent(train: list[Sentence], parsed: list[Sentence]) -> list[Sentence]:
    """Give each word the commonest analysis of its form and tag, or else of its tag, with itself as lemma."""
    counts = defaultdict(Counter)
    for sentence in train:
        for word in sentence:
            analysis = (word.xpos or "_", word.feats or "_")
            counts[word.upos][None, *analysis] += 1
            for form in {word.form, word.form.lower()}:
                counts[form, word.upos][word.lemma, *analysis] += 1
    usual = {key: count.most_common(1)[0][0] for key, count in counts.items()}
    guessed = []
    for sentence in parsed:
        rows = []
        for word in sentence:
            known = usual.get((word.form, word.upos)) or usual.get((word.form.lower(), word.upos))
            lemma, xpos, feats = known or usual[word.upos]
            rows.append((lemma or word.form, xpos, feats))
        lemmas, xpos, feats = map(list, zip(*rows, strict=True))
        guessed.append(replace(sentence, lemmas=lemmas, xpos=xpos, feats=feats))
    return guessed


def row(parser: Parser, train: list[Sentence], gold: list[Sentence]) -> list[str]:
    """Return each measure with its control's in brackets, and the words a second of this stage alone."""
    morphology = parser.model.morphology
    parsed = parser.parse([sentence.words for sentence in gold])
    ours = score_morphology(morphology, parsed, gold)
    control = score_morphology(morphology, most_frequent(train, parsed), gold)
    batches = list(in_batches(parsed))
    seconds = min(sum(timed(morphology.annotate, batch)[1] for batch in batches) for _ in range(REPEATS))
    cells = [f"{ours[name]:.2f} ({control[name]:.2f})" if name in ours else "" for name in MEASURES]
    return [*cells, f"{sum(map(len, gold)) / seconds:,.0f}"]


def report(data: Path) -> None:
    rows = []
    for name, included in MODELS.items():
        parser = backtrack_parser.load(included or run(data / name)["model"])
        rows.append([name, *row(parser, read(data / name, "train"), read(data / name, "test"))])
    print("Gold words and predicted tags; in brackets, each word's most frequent analysis", end=":\n\n")
    print_table(["Treebank", "Lemmas", "XPOS", "UFeats", "Words/s"], rows)
