"""A treebank's LEMMA, XPOS and FEATS as lexicon entries, as far as they are annotated."""

import unicodedata
from collections.abc import Sequence

import numpy as np

from backtrack_parser.arrays import Flags, Indices, Records
from backtrack_parser.morphology.edits import NO_EDIT, find_edit
from backtrack_parser.morphology.lexicon import ENTRY, Inventory
from backtrack_parser.morphology.words import Value, Words, column_of, number_distinct
from backtrack_parser.sentence import Sentence

# A tag that has FEATS this often is expected to have them.
_NEARLY_ALWAYS = 0.9


def read_entries(sentences: Sequence[Sentence], inventory: Inventory) -> tuple[Records, Inventory]:
    """Return an entry for each word, and the inventory with any values that are new to it."""
    lengths = [len(sentence.words) for sentence in sentences]
    tags, lemmas, xpos, feats = (column_of(sentences, name) for name in ("upos", "lemmas", "xpos", "feats"))
    words = Words(sentences, {}, trees=False)
    pairs, pair_rows = number_distinct(list(zip(words.row[:-1].tolist(), lemmas, strict=True)))
    found = [
        (NO_EDIT, -1) if lemma == "_" else find_edit(words.forms[row], unicodedata.normalize("NFC", lemma))
        for row, lemma in pairs
    ]

    entries = np.zeros(words.none, ENTRY)
    all_forms, forms = _extend(inventory.forms, words.lower_forms)
    entries["form"] = forms[words.row[:-1]]
    entries["capitals"] = words.capitals[:-1]
    entries["count"] = 1
    all_tags, entries["tag"] = _extend(inventory.tags, tags)
    all_feats, entries["feats"] = _extend(inventory.feats, feats)
    all_xpos, entries["xpos"] = _extend(inventory.xpos, xpos)
    all_edits, edits = _extend(inventory.edits, [edit for edit, _ in found])
    entries["casing"] = np.array([casing for _, casing in found], np.int32)[pair_rows]
    entries["edit"] = np.where(entries["casing"] < 0, -1, edits[pair_rows])
    entries["xpos"][entries["xpos"] == 0] = -1
    entries["feats"][_feats_are_missing(entries, lengths)] = -1
    return entries, Inventory(all_forms, all_tags, all_feats, all_xpos, all_edits)


def _extend(known: tuple[Value, ...], values: list[Value]) -> tuple[tuple[Value, ...], Indices]:
    """Return the known values followed by the new ones, and each value's index there."""
    distinct, indices = number_distinct([*known, *values])
    return tuple(distinct), indices[len(known) :]


def _feats_are_missing(entries: Records, lengths: list[int]) -> Flags:
    """Say where a ``_`` in FEATS means "not annotated", and not "no features".

    That is so for a word that also lacks its tag, or a lemma where its sentence has others. It is so in a
    sentence without any FEATS, if one of its words has a tag that nearly always has them.
    """
    sentence = np.repeat(np.arange(len(lengths)), lengths)

    def any_in_sentence(flags: Flags) -> Flags:
        return (np.bincount(sentence, flags, len(lengths)) > 0)[sentence]

    tags = entries["tag"]
    is_blank = entries["feats"] == 0
    if is_blank.all():
        return is_blank
    has_lemma = entries["edit"] >= 0
    is_skipped = (tags == 0) | (~has_lemma & any_in_sentence(has_lemma))
    is_annotated = any_in_sentence(~is_blank)
    expects_feats = np.bincount(tags, ~is_blank) >= _NEARLY_ALWAYS * np.bincount(tags, is_annotated)
    return is_blank & (is_skipped | (~is_annotated & any_in_sentence(expects_feats[tags])))
