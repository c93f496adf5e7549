"""A small generated language in which many words are ambiguous until later ones are read."""

import random
from dataclasses import dataclass, field

from backtrack_parser.sentence import Sentence

_WORDS = {
    "DET": "the a every some that",
    "ADJ": "old young poor brave light quiet green complex",
    "NOUN": "man boat house train guard watch plan ship light sailor river garden letter",
    "VERB": "man house train guard watch plan ship light follow see carry",
    "ADV": "often never quickly",
    "ADP": "near behind",
}


@dataclass
class _Phrase:
    word: str
    tag: str
    label: str
    before: list["_Phrase"] = field(default_factory=list)
    after: list["_Phrase"] = field(default_factory=list)

    def flatten(self, head: "_Phrase | None") -> list[tuple["_Phrase", "_Phrase | None"]]:
        left, right = ([pair for c in side for pair in c.flatten(self)] for side in (self.before, self.after))
        return [*left, (self, head), *right]


def _pick(rng: random.Random, tag: str, label: str) -> _Phrase:
    return _Phrase(rng.choice(_WORDS[tag].split()), tag, label)


def _noun_phrase(rng: random.Random, label: str, depth: int) -> _Phrase:
    noun = _pick(rng, "NOUN", label)
    noun.before.append(_pick(rng, "DET", "det"))
    if rng.random() < 0.2:
        noun.word = rng.choice(_WORDS["ADJ"].split())  # As in "the old man the boat".
        return noun
    if rng.random() < 0.5:
        noun.before.append(_pick(rng, "ADJ", "amod"))
    if depth and rng.random() < 0.25:
        owner = _noun_phrase(rng, "nmod", 0)
        owner.before.insert(0, _Phrase("of", "ADP", "case"))
        noun.after.append(owner)
    elif depth and label == "nsubj" and rng.random() < 0.3:
        noun.after.append(_clause(rng, _Phrase("that", "PRON", "nsubj"), "acl:relcl", 0))
    return noun


def _clause(rng: random.Random, subject: _Phrase, label: str, depth: int) -> _Phrase:
    verb = _pick(rng, "VERB", label)
    verb.before = [subject, *([_pick(rng, "ADV", "advmod")] if rng.random() < 0.15 else [])]
    verb.after.append(_noun_phrase(rng, "obj", depth))
    if depth and rng.random() < 0.3:
        place = _noun_phrase(rng, "obl", 0)
        place.before.insert(0, _pick(rng, "ADP", "case"))
        verb.after.append(place)
    return verb


def generate(count: int, seed: int) -> list[Sentence]:
    """Return annotated sentences."""
    rng, sentences = random.Random(seed), []
    for _ in range(count):
        root = _clause(rng, _noun_phrase(rng, "nsubj", 1), "root", 1)
        root.after.append(_Phrase(".", "PUNCT", "punct"))
        phrases, heads = zip(*root.flatten(None), strict=True)
        numbers = {id(phrase): number for number, phrase in enumerate(phrases, 1)}
        words, tags, labels = ([getattr(p, name) for p in phrases] for name in ("word", "tag", "label"))
        sentences.append(Sentence(words, tags, [numbers.get(id(head), 0) for head in heads], labels))
    return sentences
