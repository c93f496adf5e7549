"""The actor on its defaults, on SAIL's three folds, through the installed command. See docs/speaker-actor.md."""

import statistics
import tempfile
from pathlib import Path

import numpy as np

from rl_core.runtime.benchmark import print_table, run_json, run_sections, spread

SEEDS = range(3)


def run_fold(sail, test_map, seed):
    with tempfile.TemporaryDirectory() as folder:
        model, fold = Path(folder) / "actor.safetensors", ("--test-map", test_map)
        _, seconds = run_json("speaker-actor", "train", "actor", sail, "--out", model, "--seed", seed, *fold)
        results, _ = run_json("speaker-actor", "evaluate", model, sail, *fold)
    counts = [results["sentences"], results["paragraphs"]]
    return [
        results["sentence_accuracy"] * counts[0],
        results["paragraph_accuracy"] * counts[1],
        *counts,
        seconds,
    ]


def folds(data):
    def row(name, runs):
        sentences, paragraphs = (
            spread(100 * runs[:, i] / runs[:, i + 2], centre=statistics.mean) for i in (0, 1)
        )
        return name, sentences, paragraphs, spread(runs[:, 4], 0, statistics.mean)

    def rows():
        pooled = 0
        for test_map in ("jelly", "grid", "l"):
            runs = np.array([run_fold(data / "sail", test_map, seed) for seed in SEEDS])
            pooled += runs
            yield row(test_map, runs)
        yield row("All three", pooled)

    print_table(["Test map", "Sentences (%)", "Paragraphs (%)", "CPU s of `train`"], rows())


if __name__ == "__main__":
    run_sections(folds)
