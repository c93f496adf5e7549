"""The model that training starts from: its words, things and lexicon, and any weights that it inherits."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from rl_core import InputError
from speaker_actor.data.corpus import Corpus
from speaker_actor.data.instructions import generate_instructions
from speaker_actor.data.names import names_in
from speaker_actor.data.reading import NAME_THRESHOLD, Reader
from speaker_actor.data.vocabulary import UNKNOWN, Vocabulary, tokenize, written_words
from speaker_actor.model import Actor, Model, Speaker, TrainedOn
from speaker_actor.nn.pose_table import PoseTable
from speaker_actor.settings import Kind, ResolvedSettings, Settings
from speaker_actor.training.dataset import Dataset, Texts
from speaker_actor.training.lexicon import learn_links
from speaker_actor.worlds.protocol import Navigable, things_in

Synonyms = Mapping[str, Sequence[str]]
# Keyword arguments for ``Settings``, which checks them.
Changes = Mapping[str, Any]
MAX_THINGS = 500
MAX_VOCABULARY = 20_000
# These settings give the networks their shape, and these their number.
_SHAPE_SETTINGS = ("preset", "observation", "hidden", "memory", "bearings")
_COUNT_SETTINGS = ("actors", "speakers")
# Roles are found for this many routes at a time, which bounds the memory that it takes.
_ROLE_BATCH_SIZE = 256
# Sentences are generated for up to so many epochs, and then drawn again and again.
_GENERATED_EPOCHS = 5
# Fine-tuning rehearses so many generated sentences in an epoch, or as many as the corpus has if that is more.
_REHEARSED = 600


def choose_settings(kind: Kind, corpus: Corpus, init: Model | None, changes: Changes) -> ResolvedSettings:
    """Return a run's settings, and refuse those that leave it without a network that it needs."""
    settings = Settings(**changes)
    if init is not None:
        init.check_world(corpus.worlds[0])
        settings = _fine_tuning_settings(kind, init.settings, len(corpus.examples), changes)
    resolved = settings.resolved(kind, corpus.layout.name)
    if resolved.observation != "grounded":
        resolved = replace(resolved, own_names=False)
    if resolved.observation == "bag" and corpus.layout.is_dense:
        raise InputError("streets have too many things for a bag of them; choose another observation")
    if resolved.generated and not resolved.bearings:
        raise InputError("generated sentences need networks with bearings, which fine-tuning cannot add")
    if resolved.actors == 0 and kind != "speaker":
        raise InputError(f"train {kind} needs at least one actor")
    if resolved.speakers == 0 and kind != "actor":
        raise InputError(f"train {kind} needs at least one speaker")
    if resolved.speakers == 0 and resolved.synthetic != "none":
        raise InputError("train actor needs at least one speaker for synthetic sentences")
    return resolved


def _fine_tuning_settings(kind: Kind, initial: ResolvedSettings, n_texts: int, changes: Changes) -> Settings:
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
    settings = replace(settings, generated=min(initial.generated, max(_REHEARSED, n_texts)))
    # A side that the initial model lacks is left to the preset, but an actor gains no speakers unasked.
    if initial.actors > 0:
        settings = replace(settings, actors=initial.actors)
    if initial.speakers > 0 or kind == "actor":
        settings = replace(settings, speakers=initial.speakers)
    if initial.bearings:
        settings = replace(settings, dropout=initial.dropout, pragmatics=initial.pragmatics)
    if kind != "joint":
        settings = replace(settings, epochs=10, learning_rate=2e-3)
    return replace(settings, **chosen)


def prepare(
    kind: Kind, corpus: Corpus, settings: ResolvedSettings, seed: int, init: Model | None, synonyms: Synonyms
) -> tuple[Model, Dataset]:
    """Return the model to be trained, whose new weights come from torch's stream, and its data."""
    layout = corpus.layout
    if settings.observation == "grounded":
        synonyms_with_defaults = {**layout.synonyms, **synonyms}
    elif synonyms:
        raise InputError("synonyms need the grounded observation, and maps with things on them")
    else:
        synonyms_with_defaults = {}
    things = _things(corpus, settings, init, synonyms_with_defaults)
    count = settings.generated * min(settings.epochs, _GENERATED_EPOCHS)
    instructions = generate_instructions(layout.name, count, seed, things)
    generated_words = _plain_words([own[:2] for own in instructions], things, min_count=2)
    vocabulary = _vocabulary(corpus, things, settings, init, synonyms_with_defaults, generated_words)
    links = _learned_links(corpus, vocabulary, things, settings)
    # The generator's words mean what it says that they do, whatever they went with in the corpus.
    links[[vocabulary.numbers[word] for word in generated_words]] = 0
    _add_known_links(links, corpus, vocabulary, things, settings, init)
    _add_synonyms(links, synonyms_with_defaults, vocabulary, things)

    maps = {*corpus.maps, *(init.trained_on["maps"] if init else [])}
    trained_on = TrainedOn(maps=sorted(maps), sentences=len(corpus.examples), seed=seed)
    if synonyms or (init and init.trained_on.get("synonyms")):
        trained_on["synonyms"] = True

    model_type = Actor if kind == "actor" else Speaker
    model = model_type(vocabulary, things, links, settings, trained_on, int(kind == "joint"), layout.name)
    if init is not None:
        model.calibration.copy_(init.calibration)
        if init.cutter is not None and model.cutter is not None:
            _copy_weights(init.cutter, model.cutter, len(init.vocabulary))
        for actor, initial_actor in zip(model.actors, init.actors, strict=False):
            _copy_weights(initial_actor, actor, len(init.vocabulary))
        for speaker, initial_speaker in zip(model.speakers, init.speakers, strict=False):
            _copy_weights(initial_speaker, speaker, len(init.vocabulary))
    return model, Dataset(corpus, model.reader, model.pose_table(corpus.worlds[0]), instructions)


def _things(corpus: Corpus, settings: ResolvedSettings, init: Model | None, synonyms: Synonyms) -> list[str]:
    """Return the things of the lexicon. What ``init`` knows comes first."""
    things = things_in(corpus.worlds)
    if corpus.layout.is_dense:
        named = [thing for thing in things if thing in synonyms or thing.partition(":")[2] in synonyms]
        things = [*corpus.layout.synonyms, *named]
    if init is not None:
        # A bag of things has a fixed width, so it can gain none.
        things = init.things if settings.observation == "bag" else init.things + things
    things = list(dict.fromkeys(things))
    if len(things) > MAX_THINGS:
        raise InputError(
            f"there are {len(things):,} kinds of object, floor and picture; the limit is {MAX_THINGS:,}"
        )
    return things


class _Everything:
    def __contains__(self, _: object) -> bool:
        return True


def _plain_words(texts: Iterable[tuple[str, Navigable]], things: Container[str], min_count: int) -> list[str]:
    """Return the words that are often used outside own names, or alone for a thing of the lexicon."""
    counts: Counter[str] = Counter()
    for text, world in texts:
        words = written_words(text)
        for first, last, named, is_certain in names_in(world).whole_names(words, _Everything()):
            is_word = last - first == 1 and any(thing in things for thing in named)
            if not is_word and (is_certain or not named[0].startswith(("name:", "street:"))):
                counts.subtract(word.casefold() for word in words[first:last])
        counts.update(word.casefold() for word in words)
    return sorted(word for word, count in counts.items() if count >= min_count)


def _vocabulary(
    corpus: Corpus,
    things: list[str],
    settings: ResolvedSettings,
    init: Model | None,
    synonyms: Synonyms,
    generated_words: list[str],
) -> Vocabulary:
    """Return the words that the model will know. What ``init`` knows comes first."""
    if settings.own_names:
        texts = [(example.text, example.world) for example in corpus.examples]
        common = _plain_words(texts, set(things), settings.min_count)
    else:
        common = Vocabulary.of((example.text for example in corpus.examples), settings.min_count).words
    given = [word for names in synonyms.values() for name in names for word in tokenize(name)]
    words = list(dict.fromkeys([*(init.vocabulary.words if init else []), *common, *given, *generated_words]))
    if len(words) > MAX_VOCABULARY:
        raise InputError(f"there are {len(words):,} words; the limit is {MAX_VOCABULARY:,}")
    if not words:
        raise InputError(f"no word occurs {settings.min_count} times; lower min_count")
    return Vocabulary(words)


def _learned_links(
    corpus: Corpus, vocabulary: Vocabulary, things: list[str], settings: ResolvedSettings
) -> NDArray[np.float32]:
    """Return the lexicon that the corpus's routes suggest, ``[words, things]``."""
    links = np.zeros((len(vocabulary), len(things)), np.float32)
    if settings.observation != "grounded" or corpus.layout.is_dense or not things:
        return links
    table = PoseTable(corpus.layout, things, settings)
    texts = Texts(corpus.paragraphs(), Reader(vocabulary, things, links, settings.own_names), table)
    # Each sentence counts once, and the variants take turns.
    examples = [
        variants[row % len(variants)] for row, variants in enumerate(texts.variants)
    ] + texts.aligned()
    pairs = [example.pair for example in examples]
    firsts = range(0, len(pairs), _ROLE_BATCH_SIZE)
    roles = np.concatenate([table.roles(pairs[first : first + _ROLE_BATCH_SIZE]) for first in firsts])
    kinds = np.eye(len(corpus.layout.kinds), dtype=np.float32)[list(map(corpus.layout.kind_of, things))]
    links = learn_links([pair.sentence.words for pair in pairs], roles, kinds, len(vocabulary))
    links[UNKNOWN] = 0
    return links


def _add_known_links(
    links: NDArray[np.float32],
    corpus: Corpus,
    vocabulary: Vocabulary,
    things: list[str],
    settings: ResolvedSettings,
    init: Model | None,
) -> None:
    """Let what ``init`` knew override what was learned, and things' own names override both, in place."""
    if init is not None:
        # A model that has met generated sentences also knows which of its words name nothing.
        is_known = (init.links.max(1, initial=0) > NAME_THRESHOLD) | init.settings.bearings
        known = np.flatnonzero(is_known)
        links[known] = 0
        links[known, : len(init.things)] = init.links[known]
    if not settings.own_names or corpus.layout.is_dense:
        return
    indexes = [names_in(world) for world in corpus.worlds]
    for word, row in vocabulary.numbers.items():
        columns = list({things.index(thing) for index in indexes for thing in index.things_named([word])})
        # A word that the initial model knows as a plain one stays so. The reader still ties it to the thing.
        is_plain = (
            init is not None and init.settings.bearings and row < len(init.links) and not links[row].any()
        )
        if columns and not is_plain and not (links[row, columns] > NAME_THRESHOLD).any():
            links[row] = 0
            links[row, columns] = 1 / len(columns)


def _add_synonyms(
    links: NDArray[np.float32], synonyms: Synonyms, vocabulary: Vocabulary, things: list[str]
) -> None:
    """Let the synonyms override every other link of their words, in place."""
    given = np.zeros_like(links)
    for key, names in synonyms.items():
        # A key is a thing's name, with or without its kind.
        columns = [column for column, thing in enumerate(things) if key in (thing, thing.partition(":")[2])]
        if not columns:
            raise InputError(
                f"the synonyms name {key!r}, which is on no map; the things are {', '.join(things)}"
            )
        rows = [word for name in names for word in vocabulary.encode(name)]
        given[np.ix_(rows, columns)] = 1
    is_given = given.any(1)
    links[is_given] = given[is_given] / given[is_given].sum(1, keepdims=True)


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
