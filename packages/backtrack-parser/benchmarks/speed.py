"""Parsing speed beside spaCy's, and the time and memory of whole commands."""

import gc
import lzma
import statistics
from pathlib import Path

from runs import BUILD, read, run

import backtrack_parser
from benchmarking import measure, print_table, spread, timed

# Each model meets text that it was not trained on.
TEXTS = {"fr_sequoia": ("fr_gsd", "dev"), "en_ewt": ("en_ewt", "test")}
REPEATS = 3


def _one_round(model: Path, peer: Path, sentences: list[list[str]]) -> list[float]:
    """Return both parsers' words a second, in batch and then a sentence at a time, each freshly loaded."""
    import spacy_peer

    def ours():
        return backtrack_parser.load(model).parse

    def theirs():
        nlp = spacy_peer.load(peer)
        return lambda batch: list(nlp.pipe([spacy_peer.as_doc(nlp, words) for words in batch]))

    speeds = []
    for batches in ([sentences], [[words] for words in sentences[:300]]):
        for parse in (ours(), theirs()):
            parse([["A", "warm-up", "."]])
            gc.collect()
            gc.freeze()  # Neither parser should pay for collecting the benchmark's own treebanks.
            spent = sum(timed(parse, batch)[1] for batch in batches)
            speeds.append(sum(len(words) for batch in batches for words in batch) / spent)
    return speeds


def _command(*arguments) -> list[str]:
    """Return a command's CPU seconds and peak memory."""
    used = measure("backtrack-parser", *arguments)
    return [f"{used.cpu:.1f}", f"{used.megabytes:.0f}"]


def report(data: Path) -> None:
    rows = []
    for name, (source, split) in TEXTS.items():
        sentences = [sentence.words for sentence in read(data / source, split)]
        rounds = [
            _one_round(run(data / name)["model"], BUILD / "spacy" / name, sentences) for _ in range(REPEATS)
        ]
        for mode, at in (("in batch", 0), ("a sentence at a time", 2)):
            ours, theirs = (statistics.median(speeds[index] for speeds in rounds) for index in (at, at + 1))
            ratio = spread(speeds[at] / speeds[at + 1] for speeds in rounds)
            rows.append(
                [f"{name} model on {source} {split}, {mode}", f"{ours:,.0f}", f"{theirs:,.0f}", ratio]
            )
    print("Speed through the API", end=":\n\n")
    print_table(["Work", "Words/s", "spaCy", "Ratio (range)"], rows)

    treebank, large, small = data / "en_ewt", BUILD / "large.conllu", BUILD / "small.conllu"
    large.write_bytes(5 * lzma.decompress((treebank / "train.conllu.xz").read_bytes()))
    small.write_text(read(treebank, "test")[0].to_conllu(), "utf-8")
    model, words = run(treebank)["model"], 5 * sum(len(s.words) for s in read(treebank, "train"))
    rows = [
        ["parse, one sentence", *_command("parse", model, small, "--out", BUILD / "parsed.conllu")],
        [f"parse, {words:,} words", *_command("parse", model, large, "--out", BUILD / "parsed.conllu")],
        [
            "train, one epoch",
            *_command("train", treebank / "train.conllu.xz", "--epochs", 1, "--out", BUILD / "model"),
        ],
    ]
    print("Whole commands, en_ewt", end=":\n\n")
    print_table(["Command", "CPU s", "Peak MB"], rows)
