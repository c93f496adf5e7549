"""The model that training starts from: its words, things and lexicon, and any weights that it inherits."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from rl_core import InputError
from speaker_actor.data.corpus import Corpus
from speaker_actor.data.vocabulary import UNKNOWN, Vocabulary, tokenize
from speaker_actor.model import NAME_THRESHOLD, Actor, Model, Speaker, TrainedOn
from speaker_actor.settings import Kind, ResolvedSettings, Settings
from speaker_actor.training.dataset import Dataset
from speaker_actor.training.lexicon import learn_links
from speaker_actor.worlds.features import kinds_of
from speaker_actor.worlds.protocol import things_in

Synonyms = Mapping[str, Sequence[str]]
# Keyword arguments for ``Settings``, which checks them.
Changes = Mapping[str, Any]
MAX_THINGS = 500
MAX_VOCABULARY = 20_000
# These settings give the networks their shape, and these their number.
_SHAPE_SETTINGS = ("preset", "observation", "hidden", "memory")
_COUNT_SETTINGS = ("actors", "speakers")
# Roles are found for this many routes at a time, which bounds the memory that it takes.
_ROLE_BATCH_SIZE = 256


def choose_settings(kind: Kind, init: Model | None, changes: Changes) -> ResolvedSettings:
    """Return a run's settings, and refuse those that leave it without a network that it needs."""
    settings = Settings(**changes)
    if init is not None:
        settings = _fine_tuning_settings(kind, init.settings, changes)
    resolved = settings.resolved(kind)
    if resolved.actors == 0 and kind != "speaker":
        raise InputError(f"train {kind} needs at least one actor")
    if resolved.speakers == 0 and kind != "actor":
        raise InputError(f"train {kind} needs at least one speaker")
    if resolved.speakers == 0 and resolved.synthetic != "none":
        raise InputError("train actor needs at least one speaker for synthetic sentences")
    return resolved


def _fine_tuning_settings(kind: Kind, initial: ResolvedSettings, changes: Changes) -> Settings:
    """Return settings that keep the initial networks' shape, and at most their number."""
    before = asdict(initial)
    defaults = asdict(Settings())
    chosen = {name: value for name, value in changes.items() if value != defaults[name]}
    for name, value in chosen.items():
        reshapes = name in _SHAPE_SETTINGS and value != before[name]
        adds_networks = name in _COUNT_SETTINGS and value > before[name] > 0
        if reshapes or adds_networks:
            raise InputError(
                f"fine-tuning cannot change {name}, which is {before[name]} in the initial model"
            )

    settings = Settings(**{name: before[name] for name in _SHAPE_SETTINGS}, beam=initial.beam)
    # A side that the initial model lacks is left to the preset, but an actor gains no speakers unasked.
    if initial.actors > 0:
        settings = replace(settings, actors=initial.actors)
    if initial.speakers > 0 or kind == "actor":
        settings = replace(settings, speakers=initial.speakers)
    if kind != "joint":
        settings = replace(settings, epochs=10, learning_rate=2e-3)
    return replace(settings, **chosen)


def prepare(
    kind: Kind, corpus: Corpus, settings: ResolvedSettings, seed: int, init: Model | None, synonyms: Synonyms
) -> tuple[Model, Dataset]:
    """Return the model to be trained, whose new weights come from torch's stream, and its data."""
    vocabulary, things = _words_and_things(corpus, settings, init, synonyms)
    generate_routes = kind == "joint" or settings.synthetic != "none"
    dataset = Dataset(corpus, vocabulary, things, settings.observation, generate_routes)
    links = _initial_links(dataset, vocabulary, things, init, synonyms)

    maps = {*corpus.maps, *(init.trained_on["maps"] if init else [])}
    trained_on = TrainedOn(maps=sorted(maps), sentences=len(corpus.examples), seed=seed)
    if synonyms or (init and init.trained_on.get("synonyms")):
        trained_on["synonyms"] = True

    model_type = Actor if kind == "actor" else Speaker
    model = model_type(vocabulary, things, links, settings, trained_on, n_tuned=1 if kind == "joint" else 0)
    if init is not None:
        for actor, initial_actor in zip(model.actors, init.actors, strict=False):
            _copy_weights(initial_actor, actor, len(init.vocabulary))
        for speaker, initial_speaker in zip(model.speakers, init.speakers, strict=False):
            _copy_weights(initial_speaker, speaker, len(init.vocabulary))
    return model, dataset


def _words_and_things(
    corpus: Corpus, settings: ResolvedSettings, init: Model | None, synonyms: Synonyms
) -> tuple[Vocabulary, list[str]]:
    """Return what the model will know. What ``init`` knows comes first."""
    common = Vocabulary.of((example.text for example in corpus.examples), settings.min_count).words
    given = [word for names in synonyms.values() for name in names for word in tokenize(name)]
    words = common + given
    things = things_in(corpus.worlds)
    if init is not None:
        words = init.vocabulary.words + words
        # A bag of things has a fixed width, so it can gain none.
        things = init.things if settings.observation == "bag" else init.things + things
    words = list(dict.fromkeys(words))
    things = list(dict.fromkeys(things))
    if len(things) > MAX_THINGS or len(words) > MAX_VOCABULARY:
        found = f"{len(things):,} kinds of object, floor and picture, and {len(words):,} words"
        raise InputError(f"there are {found}; the limits are {MAX_THINGS:,} and {MAX_VOCABULARY:,}")
    if not words:
        raise InputError(f"no word occurs {settings.min_count} times; lower min_count")
    return Vocabulary(words), things


def _initial_links(
    dataset: Dataset, vocabulary: Vocabulary, things: list[str], init: Model | None, synonyms: Synonyms
) -> NDArray[np.float32]:
    """Return the lexicon. Synonyms override what ``init`` knew, which overrides what is learned here."""
    sees_things = dataset.table.relations.shape[1] > 0
    if sees_things:
        links = _learned_links(dataset, vocabulary, things)
    elif synonyms:
        raise InputError("synonyms need the grounded observation, and maps with things on them")
    else:
        links = np.zeros((len(vocabulary), len(things)), np.float32)
    if init is not None:
        known_names = np.flatnonzero(init.links.max(1, initial=0) > NAME_THRESHOLD)
        links[known_names] = 0
        links[known_names, : len(init.things)] = init.links[known_names]
    given = _given_links(synonyms, vocabulary, things)
    given_names = given.any(1)
    links[given_names] = given[given_names] / given[given_names].sum(1, keepdims=True)
    return links


def _learned_links(dataset: Dataset, vocabulary: Vocabulary, things: list[str]) -> NDArray[np.float32]:
    # Each sentence counts once, and the variants take turns.
    pairs = [variants[row % len(variants)].pair for row, variants in enumerate(dataset.variants)]
    firsts = range(0, len(pairs), _ROLE_BATCH_SIZE)
    roles = np.concatenate([dataset.table.roles(pairs[first : first + _ROLE_BATCH_SIZE]) for first in firsts])
    links = learn_links([pair.words for pair in pairs], roles, kinds_of(things), len(vocabulary))
    links[UNKNOWN] = 0
    return links


def _given_links(synonyms: Synonyms, vocabulary: Vocabulary, things: list[str]) -> NDArray[np.float32]:
    """Return ``[words, things]``, with 1 where the synonyms say that a word names a thing."""
    links = np.zeros((len(vocabulary), len(things)), np.float32)
    for key, names in synonyms.items():
        # A key is a thing's name, with or without its kind.
        columns = [column for column, thing in enumerate(things) if key in (thing, thing.partition(":")[2])]
        if not columns:
            raise InputError(
                f"the synonyms name {key!r}, which is on no map; the things are {', '.join(things)}"
            )
        rows = [word for name in names for word in vocabulary.encode(name)]
        links[np.ix_(rows, columns)] = 1
    return links


@torch.no_grad()
def _copy_weights(source: nn.Module, target: nn.Module, n_source_words: int) -> None:
    """Copy a network's weights to one that may have more words. A new word starts as the unknown one."""
    target_weights = target.state_dict()
    for name, weights in source.state_dict().items():
        n_new_words = len(target_weights[name]) - len(weights)
        if n_new_words > 0:
            new_rows = weights[[UNKNOWN] * n_new_words]
            # A speaker has one more row after its words, for the end of the sentence.
            weights = torch.cat([weights[:n_source_words], new_rows, weights[n_source_words:]])
        target_weights[name].copy_(weights)
