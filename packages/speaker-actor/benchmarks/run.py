"""The actor on its defaults, on SAIL's three folds, through the installed command."""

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
    return 100 * results["sentence_accuracy"], 100 * results["paragraph_accuracy"], seconds


def fold_table(data, test_map):
    runs = np.array([run_fold(data / "sail", test_map, seed) for seed in SEEDS])
    cells = [spread(runs[:, column], digits, statistics.mean) for column, digits in enumerate((1, 1, 0))]
    print_table(["Test map", "Sentences (%)", "Paragraphs (%)", "CPU s of `train`"], [(test_map, *cells)])


def jelly(data):
    fold_table(data, "jelly")


def other_folds(data):
    for test_map in ("grid", "l"):
        fold_table(data, test_map)


if __name__ == "__main__":
    run_sections(jelly, other_folds)
