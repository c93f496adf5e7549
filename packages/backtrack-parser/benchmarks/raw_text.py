"""The included models on running text: the official scorer's figures, and speed beside spaCy's."""

import io
import os
import sys
from pathlib import Path

from runs import BUILD, official_gold, read, run
from udtools import udeval

import backtrack_parser
from backtrack_parser.text.gold import raw_text
from benchmarking import measure, print_table, spread
from rl_core.runtime.files.text import read_text

MODELS = {"fr": "fr_sequoia", "en": "en_ewt"}
MEASURES = ("Tokens", "Words", "Sentences", "UPOS", "UAS", "LAS")
CHARACTERS = 5_000_000
SPACY = """import sys
sys.path.insert(0, sys.argv[1])
import spacy_peer
spacy_peer.parse_file_with_stock_model(*sys.argv[2:])"""


def scores_from_text(parser: backtrack_parser.Parser, treebank: Path, paragraphs: bool = True) -> list[str]:
    text = raw_text(read(treebank, "test"))[0]
    parsed = parser.parse(text if paragraphs else text.replace("\n\n", " "))
    system = udeval.load_conllu(io.StringIO("".join(s.to_conllu() for s in parsed)), "parsed", {})
    scores = udeval.evaluate(official_gold(treebank), system)
    return [f"{100 * scores[measure].f1:.2f}" for measure in MEASURES]


def accuracy(data: Path) -> None:
    rows = [
        [
            name,
            "kept" if paragraphs else "none",
            *scores_from_text(backtrack_parser.load(name), data / MODELS[name], paragraphs),
        ]
        for name, paragraphs in (("fr", False), ("en", True), ("en", False))
    ]
    print_table(["Model", "Paragraph breaks", *MEASURES], rows)


def other_scripts(data: Path) -> None:
    """Hebrew has no training split here, so it is trained on its dev split."""
    rows = []
    for name in ("th_tud", "vi_vtb"):
        rows.append([name, *scores_from_text(backtrack_parser.load(run(data / name)["model"]), data / name)])
    hebrew = backtrack_parser.train(read(data / "he_htb", "dev"))
    rows.append(["he_htb", *scores_from_text(hebrew, data / "he_htb")])
    print_table(["Treebank", *MEASURES], rows)


def speed(prose: Path) -> None:
    """SPACY_MODEL may name the folder of en_core_web_sm, if that is not installed."""
    BUILD.mkdir(parents=True, exist_ok=True)
    text, out = BUILD / "prose.txt", BUILD / "parsed.conllu"
    halves = [read_text(prose / f"en-{kind}.txt.xz")[: CHARACTERS // 2] for kind in ("novels", "textbooks")]
    text.write_text("\n\n".join(halves), "utf-8")
    n_words = sum(len(sentence.words) for sentence in backtrack_parser.load("en").segment(read_text(text)))
    peer = [
        sys.executable,
        "-c",
        SPACY,
        Path(__file__).parent,
        os.environ.get("SPACY_MODEL", "en_core_web_sm"),
    ]

    measure("backtrack-parser", "demo")
    before = measure("backtrack-parser", "parse", "en", text, "--out", out)
    theirs = measure(*peer, text, out)
    after = measure("backtrack-parser", "parse", "en", text, "--out", out)
    ours = (before.cpu + after.cpu) / 2
    cells = [
        f"{n_words / ours:,.0f} ({after.megabytes:.0f} MB)",
        f"{n_words / theirs.cpu:,.0f} ({theirs.megabytes:.0f} MB)",
    ]
    ratios = spread(theirs.cpu / one.cpu for one in (before, after))
    print_table(
        ["Words", "Words/s (peak memory)", "en_core_web_sm", "Ratio"], [[f"{n_words:,}", *cells, ratios]]
    )
