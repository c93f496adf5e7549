"""The included models on running text: the official scorer's figures, and speed beside spaCy's."""

import io
import statistics
import sys
from pathlib import Path

from runs import BUILD, official_gold, read
from udtools import udeval

import backtrack_parser
from backtrack_parser.text.gold import raw_text
from benchmarking import measure, print_table, spread
from rl_core.runtime.files.text import read_lines

MODELS = {"fr": "fr_sequoia", "en": "en_ewt"}
MEASURES = ("Tokens", "Words", "Sentences", "UPOS", "UAS", "LAS")
WORDS = 1_000_000
SPACY = """import sys
sys.path.insert(0, sys.argv[1])
import spacy_peer
spacy_peer.parse_file(*sys.argv[2:])"""


def accuracy(data: Path) -> None:
    def row(name, paragraphs):
        treebank = data / MODELS[name]
        text = raw_text(read(treebank, "test"))[0]
        parsed = backtrack_parser.load(name).parse(text if paragraphs else text.replace("\n\n", " "))
        system = udeval.load_conllu(io.StringIO("".join(s.to_conllu() for s in parsed)), "parsed", {})
        scores = udeval.evaluate(official_gold(treebank), system)
        return name, "kept" if paragraphs else "none", *(f"{100 * scores[m].f1:.2f}" for m in MEASURES)

    print_table(
        ["Model", "Paragraph breaks", *MEASURES], [row("fr", False), row("en", True), row("en", False)]
    )


def large_text(data: Path, name: str) -> tuple[Path, int]:
    """Write a million words: the language's treebanks, over and over, in paragraphs of ten sentences."""
    files = sorted(data.glob(f"{name}_*/*.conllu.xz"))
    texts = [line[9:] for file in files for line in read_lines(file) if line.startswith("# text = ")]
    counts = [len(sentence.words) for file in files for sentence in backtrack_parser.read_conllu(file)]
    path, words, number = BUILD / f"{name}.txt", 0, 0
    with path.open("w", encoding="utf-8") as file:
        while words < WORDS:
            file.write(texts[number % len(texts)] + "\n" * (number % 10 == 9))
            words, number = words + counts[number % len(counts)], number + 1
    return path, words


def speed(data: Path, rounds: int = 1) -> None:
    def row(name):
        (text, words), out = large_text(data, name), BUILD / "parsed.conllu"
        peer = [
            sys.executable,
            "-c",
            SPACY,
            Path(__file__).parent,
            BUILD / "spacy" / MODELS[name],
            name,
            text,
            out,
        ]
        pairs = [
            (measure("backtrack-parser", "parse", name, text, "--out", out), measure(*peer))
            for _ in range(rounds)
        ]
        sides = list(zip(*pairs, strict=True))
        cells = [
            f"{words / statistics.median(run.cpu for run in side):,.0f} ({side[0].megabytes:.0f} MB)"
            for side in sides
        ]
        return name, *cells, spread(theirs.cpu / ours.cpu for ours, theirs in pairs)

    measure("backtrack-parser", "demo")
    print_table(["Model", "Words/s (peak memory)", "spaCy", "Ratio"], map(row, MODELS))
