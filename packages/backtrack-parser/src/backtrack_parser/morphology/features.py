"""What the classifiers see of a word. Saved models depend on these features and on their order."""

import numpy as np

from backtrack_parser.arrays import Hashes, Indices, Integers, Records
from backtrack_parser.morphology.relatives import Relative
from backtrack_parser.morphology.tables import coarse
from backtrack_parser.morphology.words import Words, combine

_LONG_STEM = 8


def spelling_features(words: Words, at: Indices) -> list[Hashes]:
    """Return the features of the letters of the words at these indices."""
    tag = words.tag[at]
    row = words.row[at]
    endings = words.endings[1:6, row]
    return [
        *combine(endings, tag),
        endings[1],
        endings[2],
        combine(words.prefixes[2, row], tag),
        combine(words.shape[row], tag),
        combine(words.capitals[at], tag, words.previous[at] == words.none),
    ]


def neighbour_features(words: Words, form: Hashes, feats: Hashes, at: Indices) -> list[Hashes]:
    """Return the features of the words on either side, and of the head.

    Args:
        form: Each word's key, or 0 for a rare word.
        feats: A guess at each word's FEATS.
    """
    tag = words.tag[at]
    own_form = form[at]
    before = words.previous[at]
    after = words.next[at]
    head = words.head[at]
    relation = combine(words.relation[at], tag)
    return [
        combine(form[before], tag),
        combine(form[after], tag),
        combine(form[words.previous[before]], tag),
        combine(feats[before], tag),
        combine(feats[after], tag),
        combine(feats[words.previous[before]], words.tag[before], tag),
        combine(words.tag[before], words.tag[after], tag),
        combine(words.tag[before], own_form),
        combine(words.tag[after], own_form),
        relation,
        combine(relation, own_form),
        combine(relation, form[head]),
        combine(relation, feats[head]),
    ]


def agreement_features(words: Words, form: Hashes, feats: Hashes, at: Indices) -> list[Hashes]:
    """Return the features of the words in the tree that a word may agree with, or be governed by."""
    tag = words.tag[at]
    child = words.child
    head = words.head[at]
    grandparent = words.head[head]
    relation = combine(words.relation[at], tag)
    head_relation = combine(words.relation[head], relation)
    # An auxiliary, or the second of two verbs, has the subject of a word above it.
    subject = child["subject"][at]
    link = combine(relation, subject != words.none)
    for above in (head, grandparent):
        subject = np.where(subject == words.none, child["subject"][above], subject)
    antecedent = words.head[words.head[subject]]
    auxiliary = child["auxiliary"][at]
    determiner = child["determiner"][at]
    return [
        combine(feats[subject], link),
        combine(feats[subject], child["conjunct"][subject] != words.none, tag),
        combine(form[subject], tag),
        combine(form[subject], feats[antecedent]),
        combine(feats[child["determiner"][subject]], words.tag[subject], tag),
        combine(
            words.relation[subject], words.relation[auxiliary], child["object"][at] != words.none, relation
        ),
        combine(form[auxiliary], tag),
        combine(words.endings[2, words.row[at]], auxiliary != words.none, link),
        combine(form[determiner], tag),
        combine(feats[determiner], tag),
        combine(feats[child["adjective"][at]], tag),
        combine(form[child["marker"][at]], tag),
        combine(form[child["expletive"][at]], tag),
        combine(form[child["marker"][child["oblique"][at]]], child["agent"][at] != words.none, tag),
        combine(child["agent"][at] != words.none, tag),
        combine(feats[child["determiner"][head]], relation),
        combine(words.endings[2, words.row[head]], relation),
        combine(form[child["auxiliary"][head]], relation),
        combine(form[child["marker"][head]], relation),
        combine(words.tag[head], head_relation),
        combine(feats[grandparent], head_relation),
        combine(feats[grandparent], form[at], words.relation[head]),
        combine(feats[child["determiner"][grandparent]], words.relation[head], tag),
        combine(feats[words.previous_noun[at]], form[at], tag),
        combine(form[at], words.relation[head]),
    ]


def lemma_features(words: Words, form: Hashes, feats: Integers, at: Indices) -> list[Hashes]:
    """Return the features that decide an edit or a casing, given each word's FEATS."""
    tag = words.tag[at]
    row = words.row[at]
    before = words.previous[at]
    after = words.next[at]
    capitals = combine(words.capitals[at], tag)
    return [
        *combine(words.endings[1:5, row], feats[at]),
        combine(words.endings[6, row], tag),
        combine(words.prefixes[1, row], feats[at]),
        combine(capitals, feats[at]),
        combine(capitals, words.relation[at]),
        combine(capitals, words.capitals[before], words.capitals[after]),
        combine(capitals, words.tag[before], words.tag[after]),
        combine(capitals, words.endings[3, row]),
        combine(form[at], words.relation[at]),
        combine(form[at], form[before]),
        combine(form[at], feats[words.head[at]]),
    ]


def borrowing_features(
    words: Words, relative: Relative, entries: Records, regularity: Hashes, at: Indices
) -> list[Hashes]:
    """Return the features that decide whether a word has the lemma of its relative, whose entry is given."""
    tag = words.tag[at]
    row = words.row[at]
    cut = relative.cut
    stem_length = np.minimum(np.diff(words.lowered.bounds)[row] - cut, _LONG_STEM)
    edit = entries["edit"]
    return [
        combine(tag, regularity),
        combine(tag, stem_length, cut),
        combine(stem_length, regularity),
        combine(cut, regularity),
        combine(relative.own_ending, tag),
        combine(relative.ending, tag),
        combine(relative.own_ending, relative.ending),
        combine(edit, tag, regularity),
        combine(edit, relative.own_ending),
        combine(edit == 0, cut, tag),
        combine(words.capitals[at], tag),
        *combine(words.endings[2:4, row], cut, tag),
        combine(coarse(entries["count"]), tag),
    ]
