"""From a pretrained encoder's vectors to tags and one tree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from backtrack_parser.arrays import Floats, Indices
from backtrack_parser.model import Inventory
from backtrack_parser.model.analyses import Analyses, as_sentences
from backtrack_parser.model.keeping import given_heads
from backtrack_parser.model.second_reader import SecondReader
from backtrack_parser.rereading.network import SecondNetwork, group_by_length, pad
from backtrack_parser.sentence import Sentence
from backtrack_parser.trees.constraints import OBJECT, PUNCTUATION, SUBJECT
from backtrack_parser.trees.spanning import best_tree
from rl_core.nn.devices import CPU
from rl_core.runtime.errors import InputError

_BATCH_WORDS = 1_000
# Taken from a logit, or added to it, these settle a choice. What is given comes before a constraint.
_FORBIDDEN = 200.0
_GIVEN = 1e5
_NONE = -1


class _Hints(NamedTuple):
    """For each word, a choice whose logit gains a bonus. It is `_NONE` where there is none."""

    choices: Indices
    bonuses: Floats


class _SentenceHints(NamedTuple):
    tags: _Hints
    heads: _Hints
    labels: _Hints


class SecondDecoder:
    """Finds tags and one tree from an encoder's vectors.

    Args:
        inventory: The first reader's, whose constraints and root label hold here too.
    """

    def __init__(self, reader: SecondReader, inventory: Inventory, device: torch.device = CPU) -> None:
        self._reader = reader
        self._root_label = inventory.root_label
        self._device = device
        tables = inventory.constraints.tables(reader.tags, reader.labels)
        self._is_leaf = torch.as_tensor(tables.is_leaf, device=device)
        self._is_punctuation = torch.as_tensor(tables.is_punctuation, device=device)
        self._kinds = tables.kinds
        self._is_root_label = torch.tensor(
            [label == self._root_label for label in reader.labels], device=device
        )
        try:
            with torch.device("meta"):
                width = reader.weights["entry.weight"].shape[1]
                self._network = SecondNetwork(width, len(reader.tags), len(reader.labels))
            weights = {name: torch.tensor(weight, device=device) for name, weight in reader.weights.items()}
            self._network.load_state_dict(weights, assign=True)
        except (LookupError, RuntimeError) as error:
            raise InputError("the model is damaged: its second reader lacks some weights") from error

    @torch.inference_mode()
    def decode(
        self,
        sentences: Sequence[Sentence],
        vectors: NDArray[np.floating],
        first: Sequence[Sentence] | None = None,
        keep: bool = False,
    ) -> list[Sentence]:
        """Return the sentences, none of which may be empty, with their new analyses.

        Args:
            vectors: The encoder's, for all their words.
            first: Their first readings, which count by their confidence.
            keep: Keep the annotations that the sentences have.
        """
        bounds = np.cumsum([0, *(len(sentence.words) for sentence in sentences)])
        hints = self._hints(first or sentences, sentences if keep else None)
        choices = np.zeros((3, bounds[-1]), np.int64)
        probabilities = np.zeros((2, bounds[-1]), np.float32)
        for group in group_by_length(np.diff(bounds), _BATCH_WORDS):
            padded = pad(bounds, group)
            inputs = torch.as_tensor(vectors[padded.words], device=self._device).float()
            group_choices, group_probabilities = self._decode_group(
                inputs, padded.words.T, padded.is_word.T, hints
            )
            words = padded.words.T[padded.is_word.T]
            choices[:, words] = group_choices[:, padded.is_word.T]
            probabilities[:, words] = group_probabilities[:, padded.is_word.T]
        tags = np.array(self._reader.tags, object)[choices[0]].tolist()
        labels = np.array(self._reader.labels, object)[choices[2]].tolist()
        analyses = Analyses(bounds, tags, choices[1].tolist(), labels, probabilities)
        return as_sentences(sentences, analyses, self._reader.calibration)

    def _decode_group(
        self, inputs: Tensor, words: Indices, is_word: np.ndarray, hints: _SentenceHints
    ) -> tuple[Indices, Floats]:
        """Return tags, heads and labels, ``[3, B, T]``, and the probabilities of tags and of arcs."""
        scores = self._network(inputs, torch.as_tensor(is_word.T, device=self._device))
        tag_probabilities, tags = _with_bonus(scores.tags, hints.tags, words).softmax(-1).max(-1)

        under_leaf = torch.nn.functional.pad(self._is_leaf[tags], (1, 0))[:, None]
        arcs = scores.arcs - _FORBIDDEN * under_leaf
        arcs = _with_bonus(arcs, hints.heads, words).log_softmax(-1)
        head_array = np.zeros(words.shape, np.int64)
        lengths = is_word.sum(1)
        for row, (length, own) in enumerate(zip(lengths, arcs.cpu().numpy(), strict=True)):
            head_array[row, :length] = best_tree(own[:length, : length + 1])
        heads = torch.as_tensor(head_array, device=self._device)
        head_probabilities = arcs.gather(2, heads[..., None])[..., 0].exp()

        label_scores = self._label_scores(scores.states, tags, heads)
        # A first reading's label says nothing of an arc that it did not make.
        applies = (hints.heads.choices[words] == head_array) | (hints.labels.bonuses[words] == _GIVEN)
        label_scores = _with_bonus(label_scores, hints.labels, words, applies)
        label_probabilities = label_scores.softmax(-1).cpu().numpy()
        labels = label_probabilities.argmax(-1)
        for row, length in enumerate(lengths):
            self._keep_arguments_single(head_array[row, :length], label_probabilities[row], labels[row])

        of_labels = np.take_along_axis(label_probabilities, labels[..., None], 2)[..., 0]
        probabilities = [tag_probabilities.cpu().numpy(), head_probabilities.cpu().numpy() * of_labels]
        return np.stack([tags.cpu().numpy(), head_array, labels]), np.stack(probabilities)

    def _label_scores(self, states: Tensor, tags: Tensor, heads: Tensor) -> Tensor:
        is_root = (heads == 0)[..., None]
        is_punctuation_label = torch.as_tensor(self._kinds == PUNCTUATION, device=self._device)
        against_punctuation = (self._is_punctuation[tags][..., None] != is_punctuation_label) & ~is_root
        against_root = is_root != self._is_root_label
        return self._network.label_scores(states, heads) - _FORBIDDEN * (against_punctuation | against_root)

    def _keep_arguments_single(self, heads: Indices, probabilities: Floats, labels: Indices) -> None:
        """Leave each head its likeliest subject and object, and give any others their next best label."""
        is_argument = np.isin(self._kinds[labels[: len(heads)]], (SUBJECT, OBJECT))
        taken: dict[int, list[int]] = {}
        for word in sorted(np.flatnonzero(is_argument), key=lambda word: -probabilities[word].max()):
            kinds = taken.setdefault(heads[word], [])
            if self._kinds[labels[word]] in kinds:
                is_barred = np.isin(self._kinds, [*kinds, PUNCTUATION]) | self._is_root_label.cpu().numpy()
                labels[word] = np.where(is_barred, -1, probabilities[word]).argmax()
            if self._kinds[labels[word]] in (SUBJECT, OBJECT):
                kinds.append(self._kinds[labels[word]])

    def _hints(self, first: Sequence[Sentence], given: Sequence[Sentence] | None) -> _SentenceHints:
        """Return the bonuses of the first readings' choices and, in their place, of the given ones."""
        choices = self._choices(first)
        confidences = np.zeros(choices.shape, np.float32)
        if first[0].arc_confidence is not None:
            confidences[0] = np.concatenate([sentence.upos_confidence or [] for sentence in first])
            confidences[1:] = np.concatenate([sentence.arc_confidence or [] for sentence in first])
        bonuses = np.float32(self._reader.first_weight) * confidences
        if given:
            known = self._choices(given)
            choices = np.where(known == _NONE, choices, known)
            bonuses[known != _NONE] = _GIVEN
        return _SentenceHints(*map(_Hints, choices, bonuses))

    def _choices(self, sentences: Sequence[Sentence]) -> Indices:
        return choice_numbers(sentences, self._reader.tags, self._reader.labels, self._root_label)


def choice_numbers(
    sentences: Sequence[Sentence], tags: Sequence[str], labels: Sequence[str], root_label: str
) -> Indices:
    """Return each word's tag, head and label as numbers, ``[3, words]``, with -1 for what is not known."""
    tag_numbers = {tag: number for number, tag in enumerate(tags)}
    label_numbers = {label: number for number, label in enumerate(labels)}
    rows: tuple[list[int], list[int], list[int]] = ([], [], [])
    for sentence in sentences:
        blanks = ["_"] * len(sentence.words)
        rows[0].extend([tag_numbers.get(tag, _NONE) for tag in sentence.upos or blanks])
        rows[1].extend([_NONE if head is None else head for head in given_heads(sentence, root_label)])
        rows[2].extend([label_numbers.get(label, _NONE) for label in sentence.deprels or blanks])
    return np.array(rows, np.int64)


def _with_bonus(logits: Tensor, hints: _Hints, words: Indices, applies: np.ndarray | bool = True) -> Tensor:
    choices = hints.choices[words]
    bonuses = hints.bonuses[words] * ((choices != _NONE) & applies)
    index = torch.as_tensor(choices.clip(min=0)[..., None], device=logits.device)
    return logits.scatter_add(2, index, torch.as_tensor(bonuses[..., None], device=logits.device))
