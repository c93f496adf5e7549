"""The network that cuts a sentence into clauses, which the actors then carry out one after another."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from speaker_actor.data.reading import Sentence
from speaker_actor.data.vocabulary import UNKNOWN
from speaker_actor.nn.batches import padded

_WIDTH = 48
_WORD_DROPOUT = 0.08
# A sentence is cut only where a cut has these log-odds. The actors manage two clauses at once fairly well.
_LEAST_LOG_ODDS = 1.0


class CutSentence(NamedTuple):
    """A sentence, the positions at which its later clauses begin, and whether the last is done first."""

    sentence: Sentence
    cuts: Sequence[int]
    is_reversed: bool = False


class ClauseNetwork(nn.Module):
    """Tags each word that begins a clause, and says whether that clause is done before the one it follows."""

    def __init__(self, n_words: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(n_words, _WIDTH)
        nn.init.normal_(self.embedding.weight, std=0.3)
        # A word may be a name, come after a comma, or both.
        self.marks = nn.Embedding(4, _WIDTH)
        self.lstm = nn.LSTM(_WIDTH, _WIDTH, bidirectional=True)
        self.output = nn.Linear(2 * _WIDTH, 2)

    def forward(self, sentences: Sequence[Sentence]) -> Tensor:
        """Return the log-odds of both, ``[W, B, 2]``, for sentences that all have one length."""
        device = self.embedding.weight.device
        words = torch.from_numpy(padded([sentence.words for sentence in sentences])[0]).to(device)
        marks = torch.from_numpy(padded([_marks(sentence) for sentence in sentences])[0]).to(device)
        if self.training:
            words = words.masked_fill(torch.rand(words.shape, device=device) < _WORD_DROPOUT, UNKNOWN)
        outputs, _ = self.lstm(self.embedding(words) + self.marks(marks))
        return self.output(outputs)

    def loss(self, examples: Sequence[CutSentence]) -> Tensor:
        log_odds = self([example.sentence for example in examples])
        begins = log_odds.new_tensor([[at in own.cuts for own in examples] for at in range(len(log_odds))])
        is_reversed = log_odds.new_tensor([own.is_reversed for own in examples])
        tags = torch.stack([begins, begins * is_reversed], -1)
        return functional.binary_cross_entropy_with_logits(log_odds, tags)

    @torch.no_grad()
    def clauses(self, sentences: Sequence[Sentence]) -> list[list[Sentence]]:
        """Return each sentence's clauses, in the order in which they are to be done."""
        found = {}
        for rows in rows_by_length(sentences):
            log_odds = self([sentences[row] for row in rows]).permute(1, 2, 0).tolist()
            for row, (begins, comes_earlier) in zip(rows, log_odds, strict=True):
                found[row] = _ordered_clauses(sentences[row], begins, comes_earlier)
        return [found[row] for row in range(len(sentences))]


def _ordered_clauses(sentence: Sentence, begins: list[float], comes_earlier: list[float]) -> list[Sentence]:
    cuts = [at for at in range(1, len(begins)) if begins[at] > _LEAST_LOG_ODDS]
    clauses: list[Sentence] = []
    for first, last in pairwise([0, *cuts, len(begins)]):
        place = -1 if comes_earlier[first] > 0 else len(clauses)
        clauses.insert(place, sentence.part(first, last))
    return clauses


def _marks(sentence: Sentence) -> list[int]:
    names = sentence.names()
    return [2 * (at in names) + (at in sentence.after_commas) for at in range(len(sentence.words))]


def rows_by_length(sentences: Sequence[Sentence]) -> list[list[int]]:
    rows: dict[int, list[int]] = {}
    for row, sentence in enumerate(sentences):
        rows.setdefault(len(sentence.words), []).append(row)
    return list(rows.values())
