"""The model that training starts from: its words, things and lexicon, and any weights that it inherits."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from rl_core import InputError
from speaker_actor.data.corpus import Corpus
from speaker_actor.data.vocabulary import UNKNOWN, Vocabulary, tokenize
from speaker_actor.model import Model
from speaker_actor.settings import Settings
from speaker_actor.training.dataset import Lessons
from speaker_actor.training.lexicon import learn_links
from speaker_actor.worlds.grid_view import kinds_of, things_in

Synonyms = Mapping[str, Sequence[str]]
MAX_THINGS, MAX_VOCABULARY = 500, 20_000
_INHERITED = ("preset", "observation", "hidden", "memory")
_FINE_TUNING: dict[str, Any] = {"epochs": 10, "learning_rate": 2e-3}


def choose_settings(kind: str, init: Model | None, changes: Mapping[str, Any]) -> Any:
    """Return resolved settings. Fine-tuning keeps the networks' shape, and at most their number."""
    settings = Settings(**changes)
    if init is not None:
        had = asdict(init.settings)
        given = {name: value for name, value in changes.items() if value != getattr(Settings, name)}
        for name, value in given.items():
            if (name in _INHERITED and value != had[name]) or (
                name in ("actors", "speakers") and value > had[name] > 0
            ):
                raise InputError(
                    f"fine-tuning cannot change {name}, which is {had[name]} in the initial model"
                )
        kept = {name: had[name] for name in (*_INHERITED, "actors", "speakers", "beam") if had[name]}
        kept |= {"speakers": 0} if kind == "actor" and not had["speakers"] else {}
        settings = replace(settings, **(kept | (_FINE_TUNING if kind != "joint" else {}) | given))
    resolved = settings.resolved(kind)
    if not resolved.actors and kind != "speaker":
        raise InputError(f"train {kind} needs at least one actor")
    if not resolved.speakers and (kind != "actor" or resolved.synthetic != "none"):
        raise InputError(
            f"train {kind} needs at least one speaker{' for synthetic sentences' * (kind == 'actor')}"
        )
    return resolved


def words_and_things(
    corpus: Corpus, settings: Any, init: Model | None, synonyms: Synonyms
) -> tuple[Vocabulary, list[str]]:
    """Return what the model will know. What ``init`` knows comes first."""
    common = Vocabulary.of((example.text for example in corpus.examples), settings.min_count).words
    given = [word for names in synonyms.values() for name in names for word in tokenize(name)]
    words = list(dict.fromkeys([*(init.vocabulary.words if init else ()), *common, *given]))
    things = list(dict.fromkeys([*(init.things if init else ()), *things_in(corpus.worlds)]))
    if init and settings.observation == "bag":
        things = init.things
    if len(things) > MAX_THINGS or len(words) > MAX_VOCABULARY:
        found = f"{len(things):,} kinds of object, floor and picture, and {len(words):,} words"
        raise InputError(f"there are {found}; the limits are {MAX_THINGS:,} and {MAX_VOCABULARY:,}")
    if not words:
        raise InputError(f"no word occurs {settings.min_count} times; lower min_count")
    return Vocabulary(words), things


def find_links(
    lessons: Lessons, vocabulary: Vocabulary, things: list[str], init: Model | None, synonyms: Synonyms
) -> NDArray[np.float32]:
    """Return the lexicon. The user's synonyms override what ``init`` knew, and that what is learned here."""
    links = np.zeros((len(vocabulary), len(things)), np.float32)
    if lessons.atlas.relations.shape[1]:
        pairs = [variants[row % len(variants)].pair for row, variants in enumerate(lessons.variants)]
        parts: Any = [
            lessons.atlas.batch(pairs[first : first + 256], with_roles=True).roles
            for first in range(0, len(pairs), 256)
        ]
        links = learn_links(
            [pair.words for pair in pairs], torch.cat(parts).numpy(), kinds_of(things), len(vocabulary)
        )
        links[UNKNOWN] = 0
    elif synonyms:
        raise InputError("synonyms need the grounded observation, and maps with things on them")
    if init is not None:
        known = np.flatnonzero(init.links.max(1, initial=0) > 0.25)
        links[known] = np.pad(init.links[known], ((0, 0), (0, len(things) - len(init.things))))
    given = np.zeros_like(links)
    for name, names in synonyms.items():
        columns = [column for column, thing in enumerate(things) if name in (thing, thing.partition(":")[2])]
        if not columns:
            raise InputError(
                f"the synonyms name {name!r}, which is on no map; the things are {', '.join(things)}"
            )
        given[np.ix_([number for text in names for number in vocabulary.encode(text)], columns)] = 1
    return np.where(given.any(1, keepdims=True), given / given.sum(1, keepdims=True).clip(min=1), links)


@torch.no_grad()
def inherit(model: Model, init: Model) -> None:
    """Copy the weights of ``init``. A new word starts as the unknown one."""
    n_words = len(init.vocabulary)
    for side, old_side in ((model.actors, init.actors), (model.speakers, init.speakers)):
        for network, old in zip(side, old_side, strict=False):
            for name, weights in old.state_dict().items():
                own = network.state_dict()[name]
                if own.shape == weights.shape:
                    own.copy_(weights)
                else:
                    # A speaker's last row is the end of the sentence.
                    added = weights[[UNKNOWN] * (len(own) - len(weights))]
                    own.copy_(torch.cat([weights[:n_words], added, weights[n_words:]]))
