"""What a treebank says of each word that it holds, and the values that its columns take."""

from dataclasses import dataclass
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from backtrack_parser.arrays import Flags, Hashes, Indices, Integers, Records
from backtrack_parser.encoders.hashing import FORM, part_keys
from backtrack_parser.morphology.edits import CASINGS, LOWER, NO_EDIT, Edit, apply_edit
from backtrack_parser.morphology.relatives import Relatives
from backtrack_parser.morphology.spelling import LAST_THREE, lemma_keys, pack, split_keys
from backtrack_parser.morphology.tables import Table, as_lists, ranks_in_groups, tally
from backtrack_parser.morphology.words import combine, number_distinct

# What is predicted, in this order. An edit and a casing together make a lemma.
Target = Literal["feats", "xpos", "edit", "casing"]
TARGETS: tuple[Target, ...] = ("feats", "xpos", "edit", "casing")
# Each target has a classifier. One more decides whether a new word borrows the lemma of its relative.
Decision = Target | Literal["borrow"]
# An analysis of a form, and how often it was seen. A target that was not annotated is -1.
ENTRY = np.dtype([(name, np.int32) for name in ("form", "capitals", "tag", *TARGETS, "count")])
# The lengths of the endings by which a new word's FEATS are first guessed, in the order of trial.
GUESSING_ENDINGS = [3, 1]
_MAX_CANDIDATES = {"feats": 256, "xpos": 256, "edit": 1024, "casing": len(CASINGS)}


@dataclass(frozen=True)
class Inventory:
    """The forms, in lower case, and the values of each column.

    Fine-tuning only appends to them, so an index keeps its meaning.
    """

    forms: tuple[str, ...] = ()
    tags: tuple[str, ...] = ("_",)
    feats: tuple[str, ...] = ("_",)
    xpos: tuple[str, ...] = ("_",)
    edits: tuple[Edit, ...] = (NO_EDIT,)

    def size(self, decision: Decision) -> int:
        """Return among how many values a decision is made."""
        values = {"feats": self.feats, "xpos": self.xpos, "edit": self.edits, "casing": CASINGS}
        return 2 if decision == "borrow" else len(values[decision])

    def lemmas(self, entries: Records) -> list[str]:
        """Return the lemmas of some entries, in lower case."""
        pairs = zip(entries["form"].tolist(), entries["edit"].tolist(), strict=True)
        return [apply_edit(self.forms[form], self.edits[edit], LOWER) for form, edit in pairs]

    def parts(self, decision: Decision) -> Integers:
        """Return each value's parts, ending in -1. Only FEATS have several: their attributes."""
        if decision != "feats":
            return np.arange(self.size(decision), dtype=np.int32).reshape(-1, 1)
        bundles = [value.split("|") for value in self.feats]
        _, parts = number_distinct([attribute for bundle in bundles for attribute in bundle])
        owners = np.repeat(np.arange(len(bundles)), [len(bundle) for bundle in bundles])
        return as_lists(owners, parts, len(bundles))


class Tables(NamedTuple):
    """One target's usage, from the most exact description of a word to the least.

    Attributes:
        exact: By form, capitals, tag and, unless they are the target, FEATS.
        tagged: By form and tag.
        untagged: By form.
        candidates: The values that each tag takes, commonest first and ending in -1.
        goes_with_tag: Whether a value was seen with a tag, ``[tags, values]``.
    """

    exact: Table
    tagged: Table
    untagged: Table
    candidates: Integers
    goes_with_tag: Flags


class Lexicon:
    """The entries of a treebank, indexed for each target that it annotates.

    Attributes:
        entries: Rows of `ENTRY`.
        forms: Counts each form, by its key.
        feats_of_ending: The FEATS of the entries with some ending and tag.
        lemmas: Counts each lemma with its tag.
        last_four: Counts the entries by their tag and their lemma's last letters; so does ``last_three``.
        lemma_of_entry: The key of each entry's lemma, or 0.
    """

    def __init__(self, entries: Records, inventory: Inventory) -> None:
        self.entries = entries
        self.inventory = inventory
        self.tag_indices = {tag: index for index, tag in enumerate(inventory.tags)}
        self.edits = pack(list(chain.from_iterable(inventory.edits)))
        form_keys = part_keys(inventory.forms)[entries["form"], FORM]
        self.tables = {target: self._tables(target, form_keys) for target in TARGETS}
        self.forms = Table(form_keys, entries["tag"], entries["count"])

        forms = pack(inventory.forms)
        stems, endings = split_keys(forms)
        self.relatives = Relatives(entries, stems, endings)
        self.feats_of_ending = _feats_of_ending(entries[entries["feats"] >= 0], endings)
        has_lemma = entries["edit"] >= 0
        known = entries[has_lemma]
        lemmas, endings = lemma_keys(forms, known["form"].astype(np.int64), self.edits, known["edit"].copy())
        self.lemmas = Table(combine(lemmas, known["tag"]), known["tag"], known["count"])
        once = np.ones(len(known), np.int32)
        self.last_four = Table(combine(endings, known["tag"]), known["tag"], once)
        self.last_three = Table(combine(endings & LAST_THREE, known["tag"]), known["tag"], once)
        self.lemma_of_entry = np.zeros(len(entries), np.int64)
        self.lemma_of_entry[has_lemma] = lemmas

    def entry_values(self, name: str, indices: Indices) -> Integers:
        """Return a field of some entries, with -1 for the index -1."""
        values = np.full(len(indices), -1, np.int32)
        values[indices >= 0] = self.entries[name][indices[indices >= 0]]
        return values

    def _tables(self, target: Target, form_keys: Hashes) -> Tables:
        is_annotated = self.entries[target] >= 0
        entries = self.entries[is_annotated]
        untagged = form_keys[is_annotated]
        tagged = combine(untagged, entries["tag"])
        exact = combine(tagged, entries["capitals"])
        if target != "feats":
            exact = combine(exact, np.maximum(entries["feats"], 0))
        tables = [Table(keys, entries[target], entries["count"]) for keys in (exact, tagged, untagged)]
        goes_with_tag = np.zeros((len(self.inventory.tags), self.inventory.size(target)), bool)
        goes_with_tag[entries["tag"], entries[target]] = True
        goes_with_tag[0] = True
        return Tables(tables[0], tables[1], tables[2], self._candidates(target, entries), goes_with_tag)

    def _candidates(self, target: Target, entries: Records) -> Integers:
        _, distinct = np.unique(combine(entries["form"], entries["tag"], entries[target]), return_index=True)
        # Tag 0 stands for any that is blank or unknown, so it takes every value.
        tags = np.append(entries["tag"][distinct], np.zeros(len(distinct), np.int64))
        values = np.tile(entries[target][distinct], 2)
        tags, values, n_forms = tally(tags, values, np.ones(len(tags), np.int32))
        ranks = ranks_in_groups(tags)
        # A value of one form alone, such as the edit from "went" to "go", is offered only to that form.
        is_kept = (ranks == 0) | ((n_forms > 1) & (ranks < _MAX_CANDIDATES[target]))
        return as_lists(tags[is_kept], values[is_kept], len(self.inventory.tags))


def _feats_of_ending(entries: Records, endings: Hashes) -> Table:
    keys = combine(endings[GUESSING_ENDINGS][:, entries["form"]], entries["tag"]).ravel()
    return Table(keys, np.tile(entries["feats"], len(GUESSING_ENDINGS)), np.ones(len(keys), np.int32))


def merge_entries(*groups_of_entries: Records) -> Records:
    """Return one entry for each analysis, with the sum of its counts."""
    entries = np.concatenate(groups_of_entries)
    keys = combine(*(entries[name] for name in ("form", "capitals", "tag", *TARGETS)))
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    merged = entries[firsts]
    merged["count"] = np.bincount(groups, entries["count"], len(firsts))
    return merged
