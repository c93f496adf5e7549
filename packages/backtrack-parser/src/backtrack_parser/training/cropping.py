"""Plain sentences, cut out of long ones.

Prose and treebanks have few sentences like "The dog bit the man", and their short ones are mostly headings.
A parser then takes any short sentence for a noun phrase.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from backtrack_parser.sentence import Sentence, Word
from backtrack_parser.trees.constraints import PUNCTUATION_TAG, relation

_CORE_OF_CLAUSE = frozenset({"nsubj", "obj", "iobj", "aux", "cop", "expl"})
_CORE_OF_NOUN = frozenset({"det", "nummod", "flat", "fixed"})
_SHARE_WITH_FINAL_SIGN = 0.85
_SHARE_OF_ADJECTIVES = 0.3
_COPIES_WITH_OTHER_VERB = 2


def plain_sentences(sentences: Sequence[Sentence], seed: int) -> list[Sentence]:
    """Return each clause with only its subject, objects and auxiliaries, and some with another verb."""
    random = np.random.default_rng(seed)
    distinct = {tuple(one.words): one for sentence in sentences for one in _crop(sentence, random)}
    plain = list(distinct.values())
    return plain + _with_unusual_verbs(plain, sentences, random)


def _with_unusual_verbs(
    plain: list[Sentence], sentences: Sequence[Sentence], random: np.random.Generator
) -> list[Sentence]:
    """Return copies in which the verb is one that is mostly a noun, such as "bit" or "rules".

    Only the shape of the sentence shows that such a word is a verb, and prose has too few to teach that.
    """
    counts = Counter(pair for one in sentences for pair in zip(one.words, one.upos or (), strict=True))
    finite = dict.fromkeys(word.form for sentence in sentences for word in sentence if _is_finite_verb(word))
    verbs = [form for form in finite if form.islower() and counts[form, "NOUN"] > counts[form, "VERB"]]
    simple = [sentence for sentence in plain if _is_noun_and_verb(sentence)]
    copies = []
    for sentence in simple * _COPIES_WITH_OTHER_VERB if verbs else ():
        words = sentence.words.copy()
        words[(sentence.heads or []).index(0)] = verbs[random.integers(len(verbs))]
        copies.append(replace(sentence, words=words))
    return copies


def _is_finite_verb(word: Word) -> bool:
    if word.upos != "VERB":
        return False
    relations = {relation(child.deprel or "") for child in word.children}
    return "nsubj" in relations and "aux" not in relations


def _is_noun_and_verb(sentence: Sentence) -> bool:
    """Say whether a plain sentence has a noun for its subject, and one verb, which has an object."""
    words = list(sentence)
    has_noun = any(word.deprel == "nsubj" and word.upos != "PRON" for word in words)
    has_object = any(word.deprel == "obj" for word in words)
    return (
        has_noun and has_object and [word.upos for word in words if word.upos in ("VERB", "AUX")] == ["VERB"]
    )


def _crop(sentence: Sentence, random: np.random.Generator) -> Iterator[Sentence]:
    words = list(sentence)
    root = next(word for word in words if word.head is None)
    final_sign = [word for word in words[-1:] if word.upos == PUNCTUATION_TAG and word.head == root]
    for subject in words:
        verb = subject.head
        if verb is None or relation(subject.deprel or "") != "nsubj" or not _stands_alone(subject, verb):
            continue
        kept = [verb]
        for child in verb.children:
            if relation(child.deprel or "") in _CORE_OF_CLAUSE:
                kept += [child, *_core_modifiers(child, random)]
        if verb.upos != "VERB":
            kept += _core_modifiers(verb, random)
        kept = sorted(set(kept), key=lambda word: word.index)
        if final_sign and kept[-1] != final_sign[0] and random.random() < _SHARE_WITH_FINAL_SIGN:
            kept += final_sign
        yield _as_sentence(kept, verb, root.deprel or "", capital=words[0].form.istitle())


def _stands_alone(subject: Word, verb: Word) -> bool:
    """Say whether a clause is a sentence when it is cut out. One about "which" or "who" is not."""
    if subject.index > verb.index or relation(verb.deprel or "") == "acl":
        return False
    relations = {relation(child.deprel or "") for child in verb.children}
    is_clause = verb.upos == "VERB" or "cop" in relations
    return is_clause and not relations & {"case", "ccomp", "xcomp"}


def _core_modifiers(noun: Word, random: np.random.Generator) -> list[Word]:
    modifiers = []
    for child in noun.children:
        is_core = relation(child.deprel or "") in _CORE_OF_NOUN
        is_possessive = child.deprel == "nmod:poss" and child.upos == "PRON"
        if is_core or is_possessive or (child.deprel == "amod" and random.random() < _SHARE_OF_ADJECTIVES):
            modifiers.append(child)
    return modifiers


def _as_sentence(kept: list[Word], verb: Word, root_label: str, capital: bool) -> Sentence:
    numbers = {word: number for number, word in enumerate(kept, 1)}
    forms = [word.form for word in kept]
    if capital:
        forms[0] = forms[0][:1].upper() + forms[0][1:]
    # The final sign hung on the old root, and goes to the new one.
    heads = [0 if word == verb else numbers.get(word.head or verb, numbers[verb]) for word in kept]
    labels = [root_label if word == verb else word.deprel or "" for word in kept]
    return Sentence(forms, [word.upos or "" for word in kept], heads, labels)
