"""One model in training: the compiled decoder plays a batch of sentences, and torch learns from its steps."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from backtrack_parser.arrays import Flags, Floats, Indices, Integers, Records
from backtrack_parser.decoding import Batch, Trajectory, decode
from backtrack_parser.encoders import WordPartEncoder
from backtrack_parser.io.vectors import Vectors
from backtrack_parser.model import Layout, Model, Weights
from backtrack_parser.model.file import half_precision
from backtrack_parser.model.layout import DECISIVE_BIAS
from backtrack_parser.network import Network, action_loss, dropout, feats_loss, label_loss
from backtrack_parser.settings import BATCH_WORDS, ResolvedSettings
from backtrack_parser.training.corpus import Corpus, Minibatch
from backtrack_parser.training.embeddings import WordPartEmbeddings
from backtrack_parser.training.fine_tuning import NewWeights
from backtrack_parser.training.schedule import prose_share, rate_factor
from backtrack_parser.transitions import N_MARKERS
from backtrack_parser.trees.projective import UNKNOWN_HEAD
from rl_core.nn.devices import choose_device
from rl_core.nn.optimizer import Optimizer
from rl_core.q_learning import epsilon_greedy
from rl_core.runtime.checkpoint import State
from rl_core.runtime.errors import Diverged, InputError
from rl_core.schedules import linear_schedule

_N_EXPLORATION_DRAWS = 8_191
_HIDDEN_DROPOUT = 0.2
# So much text is harder to learn by heart.
_HIDDEN_DROPOUT_WITH_PROSE = 0.1
# Above this many words the decay weakens, so that a weight still fades over the same number of epochs.
_WEIGHT_DECAY = 0.4
_FULL_DECAY_WORDS = 60_000
# At first nearly every word is wrong, and going back each time would only slow training down.
_SHARE_WITHOUT_BACK = 0.1


class Gradients(NamedTuple):
    """A batch's loss and its gradients.

    Attributes:
        dense: The gradient of each torch parameter, on its device.
        words: The batch's words, as indices in the corpus.
        rows: The embeddings that were summed for each word.
        sums: The gradient of each of those sums, ``[words, width]``.
    """

    loss: float
    dense: list[Tensor]
    words: Indices
    rows: Integers
    sums: Floats


class Learner:
    """Holds the weights, the optimiser and the random state.

    The network stays on ``device``. The decoder and the embeddings are kernels, and run on the CPU.
    """

    def __init__(
        self,
        corpus: Corpus,
        layout: Layout,
        settings: ResolvedSettings,
        init: Model | None = None,
        vectors: Vectors | None = None,
        device: str = "cpu",
    ) -> None:
        self.corpus = corpus
        self.layout = layout
        self.settings = settings
        self.device = choose_device(device)
        self._random = np.random.default_rng(settings.seed)
        self._generator = torch.Generator().manual_seed(settings.seed)

        n_feats = corpus.feats.shape[1]
        self.network = Network(layout, settings.embedding, settings.hidden, n_feats, self._generator)
        self.embeddings = WordPartEmbeddings(corpus, settings.embedding, _word_parts_of(init), vectors)
        self._is_fine_tuning = init is not None
        is_new = self._inherit_weights(init) if init else {}
        self._new_weights = NewWeights(self.network, is_new, settings.learning_rate)
        self._modules = nn.ModuleDict({"network": self.network, "embeddings": self.embeddings})
        self._modules.to(self.device)
        self._parameters = list(self._modules.parameters())
        # Fine-tuning has no decay, since that would wear away what the model knew.
        epoch_words = corpus.n_treebank_words + prose_share(0, settings.epochs) * corpus.n_prose_words
        decay = 0 if init else _WEIGHT_DECAY * min(1, _FULL_DECAY_WORDS / epoch_words)
        self.optimizer = Optimizer(self._modules, max_norm=None, weight_decay=decay, beta2=0.98, epsilon=1e-8)

    def _inherit_weights(self, init: Model) -> dict[str, Flags]:
        """Take over a model's weights, and return where the network has weights that it lacks."""
        weights = self.network.weights()
        is_new = Weights._make(np.ones_like(array) for array in weights)
        blocks = weights.blocks(self.layout)
        is_new_blocks = is_new.blocks(self.layout)
        # New tags and labels are numbered after the old, so each old block begins its new one.
        for name, block in init.weights.blocks(init.layout).items():
            blocks[name][: len(block)] = block
            is_new_blocks[name][: len(block)] = 0
        self.network.load_weights(weights)
        return {name: mask == 1 for name, mask in is_new._asdict().items()}

    def state(self) -> State:
        """Return all that training changes, for a checkpoint."""
        return {
            **dict(self._modules.named_parameters()),
            **self.optimizer.tensors(),
            "embeddings.table": self.embeddings.table,
            "embeddings.squares": self.embeddings.squares,
            "embeddings.perturbations": self.embeddings.perturbations,
            "numpy": self._random,
            "torch": self._generator,
        }

    def snapshot(self) -> tuple[WordPartEncoder, Weights]:
        """Return a copy of what has been learned, with the precision that a model file has."""
        weights = self.network.weights()
        rounded = weights._replace(
            projection=half_precision(weights.projection), symbols=half_precision(weights.symbols)
        )
        return self.embeddings.encoder(), rounded

    def run_epoch(self, epoch: int) -> Iterator[float]:
        """Learn from every sentence once, yielding the share of the whole training that is done."""
        epochs = self.settings.epochs
        epsilon = self.settings.exploration * linear_schedule(epoch / epochs, 1, 0.2, until=0.7)
        draws = self._draw_exploration(epsilon)
        noise = self.noise_for(epoch)
        words_done = 0
        groups = self.corpus.shuffled_groups(self.batch_words(), prose_share(epoch, epochs), self._random)
        epoch_words = int(self.corpus.lengths(np.concatenate(groups)).sum())
        for sentences in groups:
            n_words = int(self.corpus.lengths(sentences).sum())
            words_done += n_words
            progress = (epoch + (words_done - n_words / 2) / epoch_words) / epochs
            exploration = np.roll(draws, self._random.integers(len(draws)))
            may_go_back = progress >= _SHARE_WITHOUT_BACK
            batch = self.corpus.minibatch(self.share_of(sentences))
            self.update(self.gradients(batch, exploration, may_go_back, noise), rate_factor(progress))
            yield progress

    def batch_words(self) -> int:
        """Return about how many words each step learns from."""
        return BATCH_WORDS

    def share_of(self, sentences: Indices) -> Indices:
        """Return those of a step's sentences that this learner plays."""
        return sentences

    def noise_for(self, epoch: int) -> np.random.Generator:
        """Return the source of an epoch's dropout."""
        return self._random

    def _draw_exploration(self, epsilon: float) -> Integers:
        """Make the ε-greedy choices ahead of the decoder: 0 stands for whichever action will be the best.

        The decoder takes any other draw modulo its number of legal actions: up to four moves, or all the
        tags. That number divides the count of those draws, so each legal action is equally likely.
        """
        n_random_draws = math.lcm(1, 2, 3, 4) * len(self.layout.inventory.tags)
        values = torch.zeros(_N_EXPLORATION_DRAWS, 1 + n_random_draws)
        values[:, 0] = 1
        return epsilon_greedy(values, epsilon, self._generator).int().numpy()

    def gradients(
        self, batch: Minibatch, exploration: Integers, may_go_back: bool, noise: np.random.Generator | None
    ) -> Gradients:
        """Analyse a batch, and differentiate its loss. Without ``noise``, nothing is dropped or perturbed."""
        lookup = self.embeddings.look_up(batch.words, noise)
        vectors = dropout(lookup.vectors, self.settings.dropout, noise)
        table = self.network.project(vectors)
        gold = self.corpus.gold[batch.words]

        loss = 0 * vectors.sum()
        # A share of a batch may be empty, and a sentence of one word may need no decision.
        if len(batch.words):
            trajectory = self._play(batch, gold, table, exploration, may_go_back)
            if len(trajectory.steps):
                loss = self._decision_loss(trajectory, gold, table, noise)
        # A model file lacks the weights that guess FEATS, and new ones would only disturb the vectors.
        if not self._is_fine_tuning:
            loss = loss + self._feats_loss(batch.words, vectors)

        sums, *dense = torch.autograd.grad(loss, [lookup.sums, *self._parameters], materialize_grads=True)
        return Gradients(loss.item(), dense, batch.words, lookup.rows, sums.numpy())

    def _feats_loss(self, words: Indices, vectors: Tensor) -> Tensor:
        in_treebank = np.flatnonzero(words < self.corpus.n_treebank_words)
        feats = self.corpus.feats[self.corpus.feats_rows[words[in_treebank]]]
        logits = self.network.feats_logits(vectors)[torch.from_numpy(in_treebank).to(self.device)]
        return feats_loss(logits, torch.from_numpy(feats).to(self.device))

    def _play(
        self, batch: Minibatch, gold: Records, table: Tensor, exploration: Integers, may_go_back: bool
    ) -> Trajectory:
        """Decode a batch with the present weights, and return the steps that the network decided."""
        # A second reading learns much less if it only practises on the doubtful decisions.
        rules = self.layout.rules._replace(trust=1.0)
        if not may_go_back:
            rules = rules._replace(back_bias=-DECISIVE_BIAS)
        # Each word has its own noise, and so its own token.
        tokens = np.arange(N_MARKERS, N_MARKERS + len(batch.words), dtype=np.int32)
        sentences = Batch(batch.bounds, tokens, gold["tag"].copy())
        policy = self.network.policy(table)
        _, trajectory = decode(sentences, rules, policy, gold, self.settings.back_price, exploration)
        return trajectory.select(np.flatnonzero(trajectory.steps["decided"]))

    def _decision_loss(
        self, trajectory: Trajectory, gold: Records, table: Tensor, noise: np.random.Generator | None
    ) -> Tensor:
        share = _HIDDEN_DROPOUT_WITH_PROSE if self.corpus.n_prose_words else _HIDDEN_DROPOUT
        hidden = dropout(self.network(table, trajectory.rows), share, noise)
        has_target = _has_known_reward(trajectory, gold, self.layout.rules.tagging)
        # A model file also lacks the state's value. Without it, Q-learning would shift every action's score.
        if self._is_fine_tuning and self.settings.imitation:
            has_target[:] = False
        loss = action_loss(self.network.q_values(hidden), trajectory, self.settings, has_target)
        if self.layout.rules.parsing:
            loss = loss + label_loss(self.network, hidden, trajectory, gold)
        return loss

    def update(self, gradients: Gradients, rate_share: float) -> None:
        """Take one step, at this share of the highest learning rates."""
        if not math.isfinite(gradients.loss):
            raise Diverged("the loss is not finite; lower the learning rate")
        with self._new_weights.hurried():
            self.optimizer.step(gradients.dense, rate_share * self.settings.learning_rate)
        self.embeddings.update(gradients.words, gradients.rows, gradients.sums, rate_share)


def _has_known_reward(trajectory: Trajectory, gold: Records, tagging: bool) -> Flags:
    """Say for each step whether both words at hand are annotated. Elsewhere, any action looks free."""
    is_annotated = gold["head"] != UNKNOWN_HEAD
    if tagging:
        is_annotated &= gold["tag"] != 0
    steps = trajectory.steps
    at_hand = np.stack([steps["front"], np.where(steps["top"] > 0, steps["top"], steps["front"])])
    # The end of the last sentence is no word.
    rows = np.minimum(steps["start"] + at_hand, len(gold)) - 1
    return is_annotated[rows].all(0)


def _word_parts_of(init: Model | None) -> WordPartEncoder | None:
    if init is None:
        return None
    if not isinstance(init.encoder, WordPartEncoder):
        raise InputError("only a model whose encoder sums word parts can be fine-tuned")
    return init.encoder
