"""What the included models' budgets buy, and how fast the second reader is."""

import time
from pathlib import Path

import numpy as np
import torch
import transformers
from runs import official_scores, read

import backtrack_parser
from backtrack_parser.encoders.source import fetch
from backtrack_parser.evaluation.budgets import Choices, right_by_sentence
from benchmarking import print_table

MODELS = {"en": "en_ewt", "fr": "fr_sequoia"}
BUDGETS = (0, 0.3, 1)
MEASURES = ("upos", "lemmas", "ufeats", "uas", "las")
N_RESAMPLINGS = 10_000
N_TIMED_SENTENCES = 150


def budgets(data: Path) -> None:
    scores, choices = [], []
    for name, treebank in MODELS.items():
        parser, test = backtrack_parser.load(name), read(data / treebank, "test")
        n_words = sum(len(sentence.words) for sentence in test)
        parser.parse(test)  # Loading the kernels and the encoder is not parsing time.
        parser.parse(test[:1], budget=1)
        readings = {}
        for budget in BUDGETS:
            started = time.process_time()
            readings[budget] = parser.parse(test, budget=budget)
            speed = n_words / (time.process_time() - started)
            official = official_scores(data / treebank, readings[budget])
            spent = sum(len(sentence.words) for sentence in readings[budget] if sentence.reread) / n_words
            cells = [f"{official[measure]:.2f}" for measure in MEASURES]
            scores.append([name, budget, f"{100 * spent:.1f}", *cells, f"{speed:,.0f}"])
        choices.append([name, *compare_choices(readings, test)])
    header = ["Model", "Budget", "Re-read, %", "UPOS", "Lemmas", "UFeats", "UAS", "LAS", "Words/s"]
    print_table(header, scores)
    print("\nLAS at budget 0.3, by the way of choosing", end=":\n\n")
    header = ["Model", "Learned", "Least confident", "At random", "Oracle"]
    print_table([*header, "Learned less least confident", "Learned less random"], choices)


def compare_choices(readings: dict, gold: list) -> list[str]:
    choices = Choices(readings[0], readings[1], gold)
    random = np.random.default_rng(0)
    learned = right_by_sentence(readings[0.3], gold)
    rule = choices.least_confident(0.3)
    chance = np.mean([choices.at_random(0.3, random) for _ in range(100)], axis=0)
    oracle = choices.by_gains(
        0.3, right_by_sentence(readings[1], gold) - right_by_sentence(readings[0], gold)
    )
    counts = random.multinomial(len(gold), np.full(len(gold), 1 / len(gold)), N_RESAMPLINGS)

    def las(right: np.ndarray) -> float:
        return 100 * right.sum() / choices.lengths.sum()

    def gain(other: np.ndarray) -> str:
        low, high = np.percentile(
            100 * (counts @ (learned - other)) / (counts @ choices.lengths), [2.5, 97.5]
        )
        return f"{las(learned - other):+.2f} ({low:+.2f} to {high:+.2f})"

    return [*(f"{las(right):.2f}" for right in (learned, rule, chance, oracle)), gain(rule), gain(chance)]


def speed(data: Path) -> None:
    rows = []
    for name, treebank in MODELS.items():
        parser = backtrack_parser.load(name)
        test = read(data / treebank, "test")
        sentences = [sentence.words for sentence in test[:: len(test) // N_TIMED_SENTENCES]]
        source = parser.model.second_reader.source
        folder = fetch(source.name, source.revision)
        passes = {
            "ours": lambda some, parser=parser: parser.parse(some, budget=1),
            "whole": plain_pass(folder),
            "cut": plain_pass(folder, num_hidden_layers=8),
        }
        speeds = {}
        for key, run in passes.items():
            run(sentences[:1])
            started = time.process_time()
            run(sentences)
            speeds[key] = sum(map(len, sentences)) / (time.process_time() - started)
        cells = [f"{speeds[key]:,.0f} ({speeds['ours'] / speeds[key]:.1f}x)" for key in ("whole", "cut")]
        rows.append([name, f"{speeds['ours']:,.0f}", *cells])
    print_table(["Model", "Budget 1, words/s", "transformers, float32", "The same, on our 8 layers"], rows)


def plain_pass(folder: Path, **changes):
    """Return the encoder's own float32 pass over sentences, in sorted batches of 16."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32, **changes).eval()

    @torch.inference_mode()
    def run(sentences: list[list[str]]) -> None:
        texts = sorted(map(" ".join, sentences), key=lambda text: len(tokenizer.tokenize(text)))
        for first in range(0, len(texts), 16):
            model(**tokenizer(texts[first : first + 16], padding=True, return_tensors="pt"))

    return run
