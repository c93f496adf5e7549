"""Trained models and their test scores, kept under build/ so that none is paid for twice."""

import hashlib
import json
import lzma
import statistics
import tempfile
from dataclasses import asdict
from functools import cache
from pathlib import Path

from udtools import udeval

import backtrack_parser
from backtrack_parser import Sentence, Settings
from backtrack_parser.settings import resolve
from benchmarking import kept, spread

BUILD = Path(__file__).resolve().parents[3] / "build" / "backtrack-parser"


@cache
def read(treebank: Path, split: str) -> list[Sentence]:
    return list(backtrack_parser.read_conllu(treebank / f"{split}.conllu.xz"))


@cache
def official_gold(treebank: Path):
    with lzma.open(treebank / "test.conllu.xz", "rt", encoding="utf-8") as file:
        return udeval.load_conllu(file, "gold", {})


def official_scores(treebank: Path, parsed: list[Sentence]) -> dict[str, float]:
    """Score a parse of the test split with the UD project's own scorer."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as file:
        file.writelines(sentence.to_conllu() for sentence in parsed)
        file.seek(0)
        # spaCy's output is scored even if a sentence has several roots.
        system = udeval.load_conllu(file, "parsed", {"multiple_roots_okay": True})
    scores = udeval.evaluate(official_gold(treebank), system)
    return {name.lower(): 100 * scores[name].f1 for name in ("UPOS", "Lemmas", "UFeats", "UAS", "LAS")}


def run(treebank: Path, beam: int = 1, **changes) -> dict:
    """Train with these settings, and return the test scores and the path of the ``model``."""
    settings = resolve(Settings(**changes), sum(len(sentence.words) for sentence in read(treebank, "train")))
    name = hashlib.sha256(json.dumps(asdict(settings), sort_keys=True).encode()).hexdigest()[:12]
    model = BUILD / treebank.name / f"{name}.safetensors"

    def score() -> dict:
        if not model.exists():
            model.parent.mkdir(parents=True, exist_ok=True)
            backtrack_parser.train(read(treebank, "train"), read(treebank, "dev"), settings).save(model)
        parser, test = backtrack_parser.load(model), read(treebank, "test")
        ours = backtrack_parser.evaluate(parser, test, beam=beam)
        official = official_scores(treebank, parser.parse(test, beam=beam))
        return {
            **ours,
            **ours.pop("back_statistics", {}),
            **official,
            **parser.info["trained_on"],
            "dev_las": parser.info["dev_scores"].get("las"),
        }

    return {**kept(model.with_suffix(f".{beam}.json"), score), "model": model, "epochs": settings.epochs}


def p_value(treebank: Path, ours: dict, theirs: dict, measure: str) -> str:
    def compute() -> dict:
        models = (backtrack_parser.load(result["model"]) for result in (ours, theirs))
        return backtrack_parser.compare(*models, read(treebank, "test"))

    comparison = kept(ours["model"].with_suffix(f".against-{theirs['model'].stem}.json"), compute)
    return f"{comparison[measure]['p_value']:.4f}"


def mean(results: list[dict], key: str) -> float:
    return statistics.fmean(result[key] for result in results)


def seeds_of(results: list[dict], key: str, digits: int = 2) -> str:
    """Return the mean over seeds, with their range."""
    return spread((result[key] for result in results), digits, statistics.fmean)
