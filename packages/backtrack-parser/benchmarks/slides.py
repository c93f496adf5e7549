"""The slides' two tables, with the controls that they lack, and accuracy against actions per word."""

from pathlib import Path

from matplotlib.figure import Figure
from runs import BUILD, mean, p_value, run, seeds_of

from benchmarking import print_table

# Treebank: epochs and seeds.
PLANS = {"fr_sequoia": (4, (0, 1, 2)), "en_ewt": (1, (0,))}
ONE_WORD = {"back_to": "least-certain", "reach": 1, "trust": 1.0, "back_price": 0.05}
# There are dozens of models, so they are smaller than the default.
COMMON = {"lookahead": 0, "hidden": 96}
ROWS = {
    "sl": {"regime": "sl"},
    "rl": {"regime": "rl"},
    "rlb, one word": ONE_WORD,
    "rlb, first doubt": {},
    "always BACK one word": {**ONE_WORD, "always_back": True},
    "sl, beam 8": {"regime": "sl", "beam": 8},
    "sl, look-ahead 1": {"regime": "sl", "lookahead": 1},
    "sl, look-ahead 2": {"regime": "sl", "lookahead": 2},
}
# These get one seed.
CONTROLS = ("always BACK one word", "sl, look-ahead 1", "sl, look-ahead 2")
COLUMNS = [
    ("tagger", "upos"),
    ("parser", "uas"),
    ("tagparser", "upos"),
    ("tagparser", "uas"),
    ("tagparser", "las"),
]
MACHINES = ("tagger", "parser", "tagparser")
STATISTICS = {
    "Errors": "errors",
    "BACKs": "backs",
    "bPrec": "precision",
    "bRec": "recall",
    "C→C": "correct_to_correct",
    "E→E": "error_to_error",
    "C→E": "correct_to_error",
    "E→C": "error_to_correct",
}


def report(data: Path) -> None:
    figure = Figure(figsize=(11, 6.8), layout="constrained")
    for (name, (epochs, seeds)), axes in zip(PLANS.items(), figure.subplots(2, 3), strict=True):
        results = {
            (row, machine): [
                run(data / name, **{**COMMON, **changes}, machine=machine, epochs=epochs, seed=seed)
                for seed in (seeds[:1] if row in CONTROLS else seeds)
            ]
            for row, changes in ROWS.items()
            for machine in MACHINES
        }
        _print_accuracy(data / name, results)
        _print_statistics(name, results)
        _plot(name, results, axes)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(BUILD / "backtrack-parser-actions.png", dpi=110)


def report_paper(treebank: Path) -> None:
    """Print the published method's scores, with nothing of ours."""
    rows = []
    for regime in ("rl", "rlb"):
        results = {
            m: run(treebank, **COMMON, preset="paper", regime=regime, machine=m, epochs=8) for m in MACHINES
        }
        rows.append([regime, *(f"{results[machine][key]:.2f}" for machine, key in COLUMNS)])
    print_table(["Preset paper", *(f"{machine} {key.upper()}" for machine, key in COLUMNS)], rows)


def _print_accuracy(treebank: Path, results: dict) -> None:
    rows = [
        [
            row,
            *(seeds_of(results[row, m], key) for m, key in COLUMNS),
            seeds_of(results[row, "tagparser"], "actions_per_word", 1),
        ]
        for row in ROWS
    ]
    for row, baseline in (
        ("rlb, one word", "rl"),
        ("rlb, first doubt", "rl"),
    ):
        cells = []
        for machine, key in COLUMNS:
            ours, theirs = results[row, machine], results[baseline, machine]
            worst = max(p_value(treebank, a, b, key) for a, b in zip(ours, theirs, strict=True))
            cells.append(f"{mean(ours, key) - mean(theirs, key):+.2f} ({worst})")
        rows.append([f"**{row}** over rl (p)", *cells, ""])
    header = ["Regime", *(f"{machine} {key.upper()}" for machine, key in COLUMNS), "tagparser actions a word"]
    print(f"Accuracy, {treebank.name}", end=":\n\n")
    print_table(header, rows)


def _print_statistics(name: str, results: dict) -> None:
    rows = [
        [
            f"{row}: {machine}",
            f"{mean(runs, 'actions_per_word') * runs[0]['words']:,.0f}",
            *(f"{mean(runs, key):,.0f}" for key in STATISTICS.values()),
        ]
        for (row, machine), runs in results.items()
        if row.startswith("rlb")
    ]
    print(f"BACK statistics, {name}", end=":\n\n")
    print_table(["Model", "Actions", *STATISTICS], rows)


def _plot(name: str, results: dict, axes) -> None:
    for axis, (machine, key) in zip(axes, (COLUMNS[0], COLUMNS[1], COLUMNS[4]), strict=True):
        for row, marker in zip(ROWS, "oxsD+v^*", strict=True):
            runs = results[row, machine]
            axis.plot(
                mean(runs, "actions_per_word"),
                mean(runs, key),
                marker,
                label=row,
                markersize=9,
                markeredgewidth=1.6,
            )
        axis.set(title=f"{name}, {machine}", xlabel="actions a word", ylabel=key.upper(), xlim=(0, None))
        axis.margins(0.1)
        axis.grid(alpha=0.3)
