"""What a multi-label model scores on labelled rows, gathered a chunk at a time."""

from collections import Counter

import numpy as np

from rdt_recoc.arrays import Float64Array, LabelArray
from rdt_recoc.data.columns import Features
from rdt_recoc.data.dataset import ranks_in_groups
from rdt_recoc.data.label_lists import LabelLists
from rdt_recoc.data.labels import RawLabels
from rdt_recoc.prediction.label_predictor import LabelPredictor
from rdt_recoc.prediction.metrics import Results

RANKS = (1, 3, 5)
# The constants A and B of Jain et al. (2016), which the Extreme Classification Repository uses by default.
_PROPENSITY_A = 0.55
_PROPENSITY_B = 1.5


def inverse_propensities(counts: Float64Array, n_rows: int) -> Float64Array:
    """Return what a hit is worth for labels with these ``counts`` in training: more, the rarer one is."""
    scale = max(np.log(n_rows) - 1, 0) * (_PROPENSITY_B + 1) ** _PROPENSITY_A
    return 1 + scale * (counts + _PROPENSITY_B) ** -_PROPENSITY_A


class LabelMetrics:
    """Precision, nDCG and propensity-scored precision of the first k labels, and F1 at the threshold.

    A label that training never met counts as missed.
    """

    def __init__(self, predictor: LabelPredictor) -> None:
        self.predictor = predictor
        self.ranks = [k for k in RANKS if k <= len(predictor.targets)]
        # The last is for a label that the model lacks, whose number is −1.
        self.worth = inverse_propensities(
            np.r_[predictor.label_shares * predictor.n_rows, 0], predictor.n_rows
        )
        # Sums over rows, for the first 1, 2, … labels.
        self.hits, self.ndcg, self.worth_hit, self.worth_possible = np.zeros((4, self.ranks[-1]))
        self.counts: Counter[str] = Counter()

    def add(self, rows: Features, predicted: LabelArray, raw_labels: RawLabels) -> None:
        truths = [set(own) for own in self.predictor.parse(raw_labels).tolist()]
        ranked, _ = self.predictor.top_k(rows, self.ranks[-1])
        is_hit = np.array(
            [[label in truth for label in own] for own, truth in zip(ranked.tolist(), truths, strict=True)]
        )
        sizes = np.array(list(map(len, truths)))
        could_hit = np.arange(self.ranks[-1]) < sizes[:, None]
        discounts = 1 / np.log2(np.arange(self.ranks[-1]) + 2)
        ideal_gains = (could_hit * discounts).cumsum(1).clip(min=1)
        self.hits += is_hit.cumsum(1).sum(0)
        self.ndcg += ((is_hit * discounts).cumsum(1) / ideal_gains).sum(0)
        self.worth_hit += (is_hit * self.worth[self.predictor.targets.encode(ranked)]).cumsum(1).sum(0)
        self._add_possible_worth(LabelLists.of(truths))
        self.counts.update(
            rows=len(truths),
            wanted=int(sizes.sum()),
            given=sum(map(len, predicted)),
            right=sum(len(truth.intersection(own)) for own, truth in zip(predicted, truths, strict=True)),
        )

    def _add_possible_worth(self, truths: LabelLists) -> None:
        """Add what the rows would be worth if each ranked its own labels, the rarest first."""
        if not len(truths.labels):
            return
        numbers = self.predictor.targets.encode(truths.labels)
        self.counts.update(unseen=int((numbers < 0).sum()))
        worth = self.worth[numbers]
        order = np.argsort(-worth)
        ranks, _ = ranks_in_groups(truths.row_of_label[order])
        self.worth_possible += np.bincount(ranks, worth[order], self.ranks[-1])[: self.ranks[-1]].cumsum()

    def results(self) -> Results:
        counts = self.counts
        results: Results = {f"P@{k}": self.hits[k - 1] / (k * counts["rows"]) for k in self.ranks}
        results |= {f"nDCG@{k}": self.ndcg[k - 1] / counts["rows"] for k in self.ranks}
        results |= {f"PSP@{k}": _ratio(self.worth_hit[k - 1], self.worth_possible[k - 1]) for k in self.ranks}
        return results | {
            "threshold": self.predictor.calibration.threshold,
            "precision": _ratio(counts["right"], counts["given"]),
            "recall": _ratio(counts["right"], counts["wanted"]),
            "f1": _ratio(2 * counts["right"], counts["given"] + counts["wanted"]),
            "labels": len(self.predictor.targets),
            "unseen_labels": counts["unseen"],
        }


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
