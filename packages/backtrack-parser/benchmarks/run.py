"""Every table of docs/backtrack-parser-results.md. Finished runs are kept under build/ and reused."""

from pathlib import Path

import garden_paths
import morphology
import raw_text
import slides
import speed
from runs import BUILD, mean, official_scores, p_value, read, run, seeds_of

from backtrack_parser import Sentence
from benchmarking import each, kept, print_table, run_sections

TREEBANKS = ("fr_sequoia", "en_ewt", "grc_ptnk", "la_circse", "ug_udt")
SEEDS = (0, 1)
# An epoch with BACK takes this many times as long as a supervised one.
BACK_SLOWDOWN = 1.5
# Ways to make BACK reach errors that show up later, each at look-ahead 2.
WAYS_BACK = {
    "no BACK (sl, for as long)": {"regime": "sl"},
    "one word, consecutive BACKs credited by γ = 0.9": {
        "back_to": "least-certain",
        "reach": 1,
        "discount": 0.9,
    },
    "the least certain of 4 words": {"back_to": "least-certain"},
    "the first doubt, no drafts": {"drafts": "none"},
    "the first doubt, drafts with the undone action": {"drafts": "all"},
    "the first doubt, drafts to the right (default)": {},
}


def spacy_scores(treebank: Path) -> dict:
    def compute() -> dict:
        import spacy_peer

        spacy_peer.train(treebank, folder)
        nlp, test = spacy_peer.load(folder), read(treebank, "test")
        docs = nlp.pipe(spacy_peer.as_doc(nlp, sentence.words) for sentence in test)
        pairs = zip(test, map(spacy_peer.columns, docs), strict=True)
        return official_scores(
            treebank, [Sentence(s.words, *columns, source=s.source) for s, columns in pairs]
        )

    folder = BUILD / "spacy" / treebank.name
    return kept(folder / "scores.json", compute)


def accuracy(data: Path) -> None:
    def row(treebank):
        ours = [run(treebank, seed=seed) for seed in (SEEDS if treebank.name == "fr_sequoia" else SEEDS[:1])]
        theirs = spacy_scores(treebank)
        scores = [seeds_of(ours, name) for name in ("upos", "uas", "las")]
        peer = " / ".join(f"{theirs[name]:.2f}" for name in ("upos", "uas", "las"))
        costs = [
            seeds_of(ours, "actions_per_word", 1),
            f"{mean(ours, 'cpu_seconds'):.0f}",
            f"{ours[0]['model'].stat().st_size / 1e6:.1f}",
        ]
        return [treebank.name, *scores, peer, f"{mean(ours, 'las') - theirs['las']:+.2f}", *costs]

    rows = each(row, [data / "ud" / name for name in TREEBANKS])
    header = ["Treebank", "UPOS", "UAS", "LAS", "spaCy UPOS / UAS / LAS", "LAS gain"]
    print("The default model", end=":\n\n")
    print_table([*header, "Actions a word", "Training, CPU s", "File, MB"], rows)


def equal_time(data: Path) -> None:
    treebank = data / "ud" / "fr_sequoia"
    ours = [run(treebank, seed=seed) for seed in SEEDS]
    longer = {"regime": "sl", "epochs": round(BACK_SLOWDOWN * ours[0]["epochs"])}
    plain, beam = ([run(treebank, width, seed=seed, **longer) for seed in SEEDS] for width in (1, 8))
    rows = [
        [
            name,
            results[0]["epochs"],
            f"{mean(results, 'cpu_seconds'):.0f}",
            *(seeds_of(results, key) for key in ("upos", "uas", "las", "actions_per_word")),
        ]
        for name, results in (("sl", plain), ("sl, beam 8", beam), ("rlb (default)", ours))
    ]
    header = ["Regime", "Epochs", "Training, CPU s", "UPOS", "UAS", "LAS", "Actions a word"]
    print("Look-ahead 2 at equal training time, fr_sequoia", end=":\n\n")
    print_table(header, rows)
    gains = [
        f"{a['las'] - b['las']:+.2f} (p = {p_value(treebank, a, b, 'las')})"
        for a, b in zip(ours, plain, strict=True)
    ]
    print("\nLAS of rlb over sl, seed by seed:", ", ".join(gains))


def ways_back(data: Path) -> None:
    rows = []
    for name, changes in WAYS_BACK.items():
        epochs = round(8 * (BACK_SLOWDOWN if "regime" in changes else 1))
        result = run(data / "ud" / "fr_sequoia", epochs=epochs, hidden=96, **changes)
        rows.append(
            [
                name,
                *(f"{result[key]:.2f}" for key in ("dev_las", "las", "actions_per_word")),
                f"{result['cpu_seconds']:.0f}",
            ]
        )
    header = ["BACK goes to", "Dev LAS", "Test LAS", "Actions a word", "Training, CPU s"]
    print("Ways of going back, fr_sequoia, look-ahead 2, 8 epochs, 96 units, one seed", end=":\n\n")
    print_table(header, rows)


def timing(data: Path) -> None:
    for name in TREEBANKS[:2]:
        spacy_scores(data / "ud" / name)
    speed.report(data / "ud")


def from_text(data: Path) -> None:
    raw_text.accuracy(data / "ud")


def lemmas(data: Path) -> None:
    morphology.report(data / "ud")


def text_timing(data: Path) -> None:
    raw_text.speed(data / "prose")


def other_scripts(data: Path) -> None:
    raw_text.other_scripts(data / "ud")


def budgets(data: Path) -> None:
    import second_reading

    second_reading.budgets(data / "ud")


def second_timing(data: Path) -> None:
    import second_reading

    second_reading.speed(data / "ud")


def reading(data: Path) -> None:
    garden_paths.english(data)
    garden_paths.french(data)


def slides_tables(data: Path) -> None:
    slides.report(data / "ud")


def paper(data: Path) -> None:
    slides.report_paper(data / "ud" / "fr_sequoia")


if __name__ == "__main__":
    run_sections(
        lemmas,
        budgets,
        second_timing,
        accuracy,
        from_text,
        other_scripts,
        reading,
        equal_time,
        ways_back,
        slides_tables,
        paper,
        timing,
        text_timing,
    )
