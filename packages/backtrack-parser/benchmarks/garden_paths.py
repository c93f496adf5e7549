"""Whether the parser labours where people slow down: SAP's garden paths, and the slides' French pairs."""

import csv
from pathlib import Path

import numpy as np
from runs import run

import backtrack_parser
from benchmarking import print_table

# Fixed before any of these sentences was parsed.
INCREMENTAL = {"lookahead": 0, "back_to": "least-certain", "epochs": 8}
REGION, RESAMPLES = 3, 10_000
GRADED = ("go_past_actions", "tag_entropy", "attachment_entropy", "back_probability")
FRENCH = (
    "Cette nouvelle menace la paix.",
    "Cette nouvelle menace est inquiétante.",
    "Les nouvelles provoquent une grande déception.",
    "Les nouvelles accusations sont fausses.",
)


def _rows(path: Path) -> list[dict]:
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def _interval(statistic, items: np.ndarray, form: str) -> str:
    """Return a statistic of rows with its 95% interval, resampling the items that the constructions share."""
    groups, random = [np.flatnonzero(items == item) for item in np.unique(items)], np.random.default_rng(0)
    draws = [
        statistic(np.concatenate([groups[g] for g in random.integers(len(groups), size=len(groups))]))
        for _ in range(RESAMPLES)
    ]
    low, high = np.nanpercentile(draws, [2.5, 97.5])
    return f"{statistic(np.arange(len(items))):{form}} ({low:{form}} to {high:{form}})"


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    return np.corrcoef(first, second)[0, 1] if first.std() and second.std() else np.nan


class _Pairs:
    """SAP's pairs, with the model's readings and people's extra time in the region, ``[pairs, words]``."""

    def __init__(self, parser: backtrack_parser.Parser, folder: Path) -> None:
        items = _rows(folder / "items_ClassicGP.csv")
        self.kinds = np.array([item["condition"].split("_")[0] for item in items])
        self.numbers = np.array([int(item["item"]) for item in items])
        self.garden = _regions(parser, items, "ambiguous", "disambPositionAmb")
        self.control = _regions(parser, items, "unambiguous", "disambPositionUnamb")
        effects = {
            (int(row["item"]), row["coef"], int(row["ROI"])): float(row["mean"])
            for row in _rows(folder / "effects_ClassicGP_by_item.csv")
        }
        pairs = zip(self.numbers, self.kinds, strict=True)
        self.people = np.array([[effects[n, f"GPE_{kind}", at] for at in range(REGION)] for n, kind in pairs])

    def compare(self, measure: str, kind: str | None = None, n_words: int = REGION) -> list[str]:
        """Return a row of the table: one measure, summed over the first words of the region."""
        rows = self.kinds == kind if kind else np.ones(len(self.kinds), bool)
        garden, control = (
            np.array([sum(getattr(word, measure) for word in region[:n_words]) for region in side])[rows]
            for side in (self.garden, self.control)
        )
        extra = garden - control
        people = self.people[rows, :n_words].sum(1)
        return [
            f"{garden.mean():.2f}",
            f"{control.mean():.2f}",
            _interval(lambda drawn: extra[drawn].mean(), self.numbers[rows], "+.2f"),
            f"{people.mean():.0f}",
            _interval(lambda drawn: _correlation(extra[drawn], people[drawn]), self.numbers[rows], "+.2f"),
        ]


def _regions(parser: backtrack_parser.Parser, items: list[dict], column: str, position: str) -> list[list]:
    """Return the readings of each sentence's disambiguating word and those just after it."""
    readings = backtrack_parser.read(parser, [item[column] for item in items])
    starts = [int(item[position]) - 1 for item in items]
    return [words[start : start + REGION] for words, start in zip(readings, starts, strict=True)]


def english(data: Path, model: str = "en_incremental") -> None:
    parser = backtrack_parser.load(model)
    test = list(backtrack_parser.read_conllu(data / "ud/en_ewt/test.conllu.xz"))
    scores = backtrack_parser.evaluate(parser, test)
    print(f"Test LAS {scores['las']:.2f}, {100 * scores['backs'] / scores['words']:.1f} BACKs in 100 words\n")

    pairs = _Pairs(parser, data / "reading/sap")
    rows = []
    for measure in ("backs_launched", *GRADED):
        name = f"`{measure}`"
        rows.append([name, "All 72", *pairs.compare(measure)])
        rows += [[name, kind, *pairs.compare(measure, kind)] for kind in ("NPS", "NPZ", "MVRR")]
        rows.append([name, "All 72, the disambiguating word alone", *pairs.compare(measure, n_words=1)])
    print_table(
        ["Measure", "Pairs", "Garden path", "Control", "Difference", "People, ms", "Pearson's r"], rows
    )


def french(data: Path) -> None:
    parser = backtrack_parser.load(run(data / "ud" / "fr_sequoia", **INCREMENTAL)["model"])

    def row(trace):
        words = [*trace.sentence.words, "(end)"]
        backs = [
            f"{words[s.position - 1]} → {words[s.after.position - 1]}"
            for s in trace.steps
            if s.action == "BACK"
        ]
        first = [next(s.after.upos[n] for s in trace.steps if s.after.upos[n]) for n in (1, 2)]
        return (
            trace.sentence.text,
            " ".join(first),
            "; ".join(backs) or "none",
            " ".join(trace.sentence.upos[1:3]),
        )

    print_table(
        ["Sentence", "Words 2 and 3, at first", "BACKs", "In the end"],
        map(row, parser.trace("\n".join(FRENCH), "lines")),
    )
