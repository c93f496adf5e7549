"""Whether BACK fires where people slow down: SAP's garden paths, and the slides' French pairs."""

import csv
from pathlib import Path

import numpy as np
from runs import run

import backtrack_parser
from benchmarking import print_table

# Fixed before any of these sentences was parsed.
INCREMENTAL = {"lookahead": 0, "back_to": "least-certain", "epochs": 8}
REGION, RESAMPLES = 3, 10_000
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


def english(data: Path) -> None:
    trained = run(data / "ud" / "en_ewt", **INCREMENTAL)
    parser, items = backtrack_parser.load(trained["model"]), _rows(data / "reading/sap/items_ClassicGP.csv")
    print(
        f"Test LAS {trained['las']:.2f}, {100 * trained['backs'] / trained['words']:.1f} BACKs in 100 words\n"
    )

    def region(column, position, measure):
        words = backtrack_parser.read(parser, [item[column] for item in items])
        starts = [int(item[position]) - 1 for item in items]
        return np.array(
            [
                [getattr(word, measure) for word in own[at : at + REGION]]
                for own, at in zip(words, starts, strict=True)
            ]
        )

    garden, control = (
        region(*side, "backs_launched")
        for side in (("ambiguous", "disambPositionAmb"), ("unambiguous", "disambPositionUnamb"))
    )
    kinds, numbers = (
        np.array([item["condition"].split("_")[0] for item in items]),
        np.array([int(item["item"]) for item in items]),
    )
    effects = {
        (int(row["item"]), row["coef"], int(row["ROI"])): float(row["mean"])
        for row in _rows(data / "reading/sap/effects_ClassicGP_by_item.csv")
    }
    human = np.array(
        [
            [effects[n, f"GPE_{kind}", roi] for roi in range(REGION)]
            for n, kind in zip(numbers, kinds, strict=True)
        ]
    )

    def row(name, rows, words):
        ours, theirs, people = (table[rows][:, words].sum(1) for table in (garden, control, human))
        extra = ours - theirs
        return (
            name,
            f"{ours.mean():.2f}",
            f"{theirs.mean():.2f}",
            _interval(lambda drawn: extra[drawn].mean(), numbers[rows], "+.2f"),
            f"{people.mean():.0f}",
            _interval(lambda drawn: _correlation(extra[drawn], people[drawn]), numbers[rows], "+.2f"),
        )

    everything = np.ones(len(items), bool)
    rows = [
        row("All 72", everything, slice(None)),
        *(row(kind, kinds == kind, slice(None)) for kind in ("NPS", "NPZ", "MVRR")),
    ]
    rows.append(row("All 72, the disambiguating word alone", everything, slice(1)))
    print_table(
        ["Pairs", "BACKs, garden path", "BACKs, control", "Difference", "People, ms", "Pearson's r"], rows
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
