"""Rebuild wordnet-1k and wordnet-7k from WordNet 3.0, as Debian's package wordnet-base has it.

Usage: python wordnet_sets.py /usr/share/wordnet OUT

Each noun and verb sense is a row, whose text is its words and its gloss. Its class is the nearest more
general sense that has enough rows under it.
"""

import bz2
import lzma
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

# The fewest rows that make a class, in each set.
MIN_ROWS = {"wordnet-1k": 39, "wordnet-7k": 4}
HYPERNYM_POINTERS = ("@", "@i")


class Sense(NamedTuple):
    words: list[str]
    gloss: str
    parent: str | None

    @property
    def text(self) -> str:
        return f"{', '.join(self.words).replace('_', ' ')}: {self.gloss}"


def read_senses(folder: Path) -> dict[str, Sense]:
    """Return the senses by their ids. The manual page wndb(5) describes the files."""
    senses = {}
    for letter, name in (("n", "data.noun"), ("v", "data.verb")):
        for line in (folder / name).read_text("utf-8").splitlines():
            # The licence's lines are indented.
            if line.startswith(" "):
                continue
            head, _, gloss = line.partition(" | ")
            offset, _, _, n_words, *rest = head.split()
            words_end = 2 * int(n_words, 16)
            pointers = rest[words_end + 1 :][: 4 * int(rest[words_end])]
            parents = [
                pointers[first + 2] + pointers[first + 1]
                for first in range(0, len(pointers), 4)
                if pointers[first] in HYPERNYM_POINTERS
            ]
            senses[letter + offset] = Sense(
                rest[:words_end:2], gloss.strip(), parents[0] if parents else None
            )
    return senses


def assign_classes(senses: dict[str, Sense], min_rows: int) -> dict[str, str]:
    """Return each sense's class. Those that reach a root without one are left out."""

    @cache
    def depth(sense: str) -> int:
        parent = senses[sense].parent
        return 0 if parent is None else 1 + depth(parent)

    classes = {}
    waiting: dict[str | None, list[str]] = defaultdict(list)
    for sense in sorted(senses, key=depth, reverse=True):
        under = waiting.pop(sense, [])
        if len(under) >= min_rows:
            classes |= dict.fromkeys(under, f"{senses[sense].words[0]}.{sense}")
            under = []
        waiting[senses[sense].parent] += [*under, sense]
    return classes


def sense_id(class_name: str) -> str:
    return class_name.rpartition(".")[2]


def write_set(senses: dict[str, Sense], classes: dict[str, str], folder: Path) -> None:
    shuffled = np.random.RandomState(0).permutation(sorted(classes)).tolist()
    n_test = len(shuffled) // 10
    numbers = {name: number for number, name in enumerate(sorted(set(classes.values()), key=sense_id), 1)}
    vectoriser = TfidfVectorizer(min_df=2, sublinear_tf=True).fit(
        senses[row].text for row in shuffled[n_test:]
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "classes.tsv").write_text(
        "".join(f"{number}\t{name}\n" for name, number in numbers.items()), "utf-8"
    )
    for split, rows in (("train", shuffled[n_test:]), ("test", shuffled[:n_test])):
        with lzma.open(folder / f"{split}.tsv.xz", "wt", encoding="utf-8") as file:
            file.writelines(f"{classes[row]}\t{senses[row].text}\n" for row in rows)
        X = vectoriser.transform(senses[row].text for row in rows).tolil()
        with bz2.open(folder / f"{split}.svm.bz2", "wt") as file:
            for row, columns, values in zip(rows, X.rows, X.data, strict=True):
                entries = (f"{column + 1}:{value:.4g}" for column, value in zip(columns, values, strict=True))
                print(numbers[classes[row]], *entries, file=file)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    all_senses = read_senses(Path(sys.argv[1]))
    for set_name, least in MIN_ROWS.items():
        write_set(all_senses, assign_classes(all_senses, least), Path(sys.argv[2]) / set_name)
