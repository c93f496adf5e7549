"""Training a second reader, and what it then gives the first: labelled prose, and word vectors."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from backtrack_parser.encoders.source import EncoderSource, fetch, locate
from backtrack_parser.encoders.transformer import TransformerEncoder
from backtrack_parser.io.vectors import Vectors, as_vectors
from backtrack_parser.model import Inventory
from backtrack_parser.model.second_reader import SecondReader
from backtrack_parser.rereading.decoder import SecondDecoder, choice_numbers
from backtrack_parser.sentence import Sentence
from backtrack_parser.settings import PACKAGE, ResolvedSettings
from backtrack_parser.training.second_learner import SecondLearner
from backtrack_parser.training.unlabelled import Prose
from rl_core.nn.devices import choose_device
from rl_core.runtime.checkpoint import Checkpoint, fingerprint
from rl_core.runtime.errors import InputError, StrPath
from rl_core.runtime.progress import progress_bar

_CHUNK_SENTENCES = 1_000
_MAX_WORD_VECTORS = 50_000
_WORD_VECTOR_WIDTH = 128


class Teaching(NamedTuple):
    """A second reader, and what it has for the first to learn from.

    Attributes:
        labelled: The prose, with the second reader's tags and trees.
        vectors: The encoder's vectors of single words.
        dev_vectors: The encoder's vectors of the dev set's words, in their context.
    """

    reader: SecondReader
    labelled: list[Sentence]
    vectors: Vectors
    dev_vectors: NDArray[np.float16]


class SecondStage:
    """The part of a training run that uses the encoder.

    Args:
        name: The encoder's name on the hub, or its folder. Without one, ``base`` is kept as it is.
        base: The second reader of the initial model.
    """

    def __init__(
        self,
        name: StrPath | None,
        base: SecondReader | None,
        inventory: Inventory,
        device: str,
        show_progress: bool,
    ) -> None:
        self._inventory = inventory
        self._device = choose_device(device)
        self._show_progress = show_progress
        self._is_trained = name is not None
        if name is None:
            assert base is not None
            whereabouts = (base.source.name, base.source.revision)
        else:
            whereabouts = locate(name)
        self._encoder = TransformerEncoder(fetch(*whereabouts), self._device)
        self._source = EncoderSource(*whereabouts, self._encoder.checksum)
        # Another encoder's vectors mean nothing to the initial model's network.
        self._base = base if base and base.source.checksum == self._source.checksum else None
        if not self._is_trained and self._base is None:
            raise InputError("is not the encoder that the initial model was trained with", whereabouts[0])

    def run(
        self,
        sentences: Sequence[Sentence],
        dev: Sequence[Sentence],
        prose: Prose,
        settings: ResolvedSettings,
        checkpoint: StrPath | None,
        resume: bool,
    ) -> Teaching:
        """Train the reader on ``sentences``, and have it label the prose."""
        tags = self._inventory.tags
        labels = tuple(dict.fromkeys([self._inventory.root_label, *self._inventory.labels]))
        if self._base and not self._is_trained:
            tags = self._base.tags
            labels = self._base.labels
        gold = choice_numbers(sentences, tags, labels, self._inventory.root_label)
        identity = {
            "encoder": self._source.checksum,
            "encoder_epochs": settings.encoder_epochs,
            "seed": settings.seed,
            "init": fingerprint(*self._base.weights.values()) if self._base else None,
            "data": fingerprint(gold, [sentence.words for sentence in sentences]),
            "unlabelled": fingerprint([sentence.words for sentence in prose.sentences]),
        }
        saved = Checkpoint(checkpoint, PACKAGE, identity, resume)

        learner = SecondLearner(self._encoder.width, tags, labels, settings.seed, self._device, self._base)
        chunks = _in_chunks(prose.sentences)
        bounds = np.cumsum([0, *(sum(len(sentence.words) for sentence in chunk) for chunk in chunks)])
        choices = np.zeros((3, bounds[-1]), np.int16)
        epochs = settings.encoder_epochs if self._is_trained else 0
        rounds = saved.count(epochs + len(chunks), {**learner.state(), "labelled": choices})
        vectors = self._encode(sentences) if saved.rounds_done < epochs else None
        lengths = np.array([len(sentence.words) for sentence in sentences])

        def reader() -> SecondReader:
            if self._base:
                return replace(
                    self._base,
                    source=self._source,
                    tags=tags,
                    labels=labels,
                    weights=learner.weights(),
                    gains=None,
                )
            return SecondReader(self._source, tags, labels, learner.weights())

        with progress_bar(
            "Training the second reader", epochs + len(chunks), show=self._show_progress
        ) as update:
            for number in rounds:
                if vectors is not None and number < epochs:
                    learner.run_epoch(vectors, gold, lengths, number, epochs)
                else:
                    chunk = number - epochs
                    choices[:, bounds[chunk] : bounds[chunk + 1]] = self._label(chunks[chunk], reader())
                update(number + 1)
        labelled = _with_choices(prose.sentences, choices, tags, labels)
        return Teaching(reader(), labelled, self._word_vectors(sentences, prose.counts), self._encode(dev))

    def _encode(self, sentences: Sequence[Sentence]) -> NDArray[np.float16]:
        encoded = [np.zeros((0, self._encoder.width), np.float16)]
        chunks = _in_chunks(sentences)
        with progress_bar("Encoding", len(chunks), show=self._show_progress) as update:
            for done, chunk in enumerate(chunks, 1):
                vectors = self._encoder.encode([sentence.words for sentence in chunk]).vectors
                encoded.append(vectors.astype(np.float16))
                update(done)
        return np.concatenate(encoded)

    def _label(self, sentences: Sequence[Sentence], reader: SecondReader) -> NDArray[np.int64]:
        vectors = self._encoder.encode([sentence.words for sentence in sentences]).vectors
        parsed = SecondDecoder(reader, self._inventory, self._device).decode(sentences, vectors)
        return choice_numbers(parsed, reader.tags, reader.labels, self._inventory.root_label)

    def _word_vectors(self, sentences: Sequence[Sentence], prose_counts: Counter[str]) -> Vectors:
        """Return vectors for the commonest words of the treebank and the prose, and the encoder's own."""
        counts = prose_counts + Counter(word for sentence in sentences for word in sentence.words)
        repeated = [word for word, count in counts.most_common() if count > 1]
        forms: dict[str, str] = {}
        for word in chain(repeated, self._encoder.whole_words(), counts):
            if len(forms) < _MAX_WORD_VECTORS:
                forms.setdefault(word.lower(), word)
        words = list(forms.values())
        values = torch.from_numpy(self._encoder.embed(words))
        values -= values.mean(0)
        principal_axes = torch.linalg.eigh(values.T @ values).eigenvectors[:, -_WORD_VECTOR_WIDTH:]
        return as_vectors(words, (values @ principal_axes).numpy())


def _in_chunks(sentences: Sequence[Sentence]) -> list[Sequence[Sentence]]:
    return [
        sentences[first : first + _CHUNK_SENTENCES] for first in range(0, len(sentences), _CHUNK_SENTENCES)
    ]


def _with_choices(
    sentences: Sequence[Sentence], choices: NDArray[np.integer], tags: Sequence[str], labels: Sequence[str]
) -> list[Sentence]:
    all_tags = np.array(tags, object)[choices[0]].tolist()
    heads = choices[1].tolist()
    all_labels = np.array(labels, object)[choices[2]].tolist()
    spans = pairwise(np.cumsum([0, *(len(sentence.words) for sentence in sentences)]).tolist())
    return [
        replace(sentence, upos=all_tags[begin:end], heads=heads[begin:end], deprels=all_labels[begin:end])
        for sentence, (begin, end) in zip(sentences, spans, strict=True)
    ]
