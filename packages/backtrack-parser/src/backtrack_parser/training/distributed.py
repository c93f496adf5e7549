"""Training across ranks, which are the processes that ``torchrun`` starts."""

import numpy as np

from backtrack_parser.arrays import Indices
from backtrack_parser.training.learner import Gradients, Learner
from rl_core import ranks


class RankLearner(Learner):
    """All ranks draw the same batches. Each plays its share of one, and all take the step of the whole."""

    def batch_words(self) -> int:
        return super().batch_words() * ranks.count()

    def share_of(self, sentences: Indices) -> Indices:
        return sentences[ranks.own_part(len(sentences))]

    def noise_for(self, epoch: int) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, epoch, ranks.number()])

    def update(self, gradients: Gradients, rate_share: float) -> None:
        # The optimiser sums the dense gradients itself.
        shares = ranks.gathered(gradients._replace(dense=[]))
        whole = Gradients(
            loss=sum(share.loss for share in shares),
            dense=gradients.dense,
            words=np.concatenate([share.words for share in shares]),
            rows=np.concatenate([share.rows for share in shares]),
            sums=np.concatenate([share.sums for share in shares]),
        )
        super().update(whole, rate_share)
