"""Reinforced error-correcting output codes as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from rdt_recoc.codes.model import Coder
from rdt_recoc.compiled import Array
from rdt_recoc.data.dataset import Dataset
from rdt_recoc.estimators.base import Classifier
from rdt_recoc.prediction.predictor import Predictor
from rdt_recoc.settings import CodeSettings, Preset
from rl_core.checkpoint import Checkpoint
from rl_core.runtime.errors import keeping_last_good
from rl_core.runtime.progress import progress_bar


class RECOCClassifier(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Classifier):
    """Learns a binary code for each row, and a decoder from codes to classes (thesis, section 3.3).

    ``CodeSettings`` describes the settings, and ``RDTClassifier`` the other arguments.

    Args:
        device: Where gradients are computed: ``cpu``, ``cuda`` or ``auto``.
    """

    kind = "recoc"
    settings_class = CodeSettings

    def __init__(
        self,
        *,
        n_bits: int = 64,
        hidden: int | None = None,
        gradient: str = "straight_through",
        baseline: str | None = None,
        decoder: str | None = None,
        regulariser: float = 0.0,
        epochs: int | None = None,
        learning_rate: float = 1.0,
        noise: float | None = None,
        preset: Preset = "default",
        class_weight: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
        device: str = "cpu",
    ) -> None:
        self.device = device
        self.n_bits, self.hidden, self.gradient, self.baseline = n_bits, hidden, gradient, baseline
        self.decoder, self.regulariser, self.epochs = decoder, regulariser, epochs
        self.learning_rate, self.noise, self.preset = learning_rate, noise, preset
        self.class_weight, self.n_jobs, self.random_state, self.verbose = (
            class_weight,
            n_jobs,
            random_state,
            verbose,
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _fit(
        self, data: Dataset, settings: CodeSettings, generator: np.random.Generator, keeper: Checkpoint
    ) -> None:
        # Only training needs torch.
        from rdt_recoc.codes.training import CodeTrainer
        from rl_core.networks import seeded

        with seeded(int(generator.integers(2**31))), progress_bar("codes", 1.0, show=self.verbose) as show:
            trainer = CodeTrainer(data, len(self.classes_), settings, generator, self.device)
            with keeping_last_good(lambda: self._finish(trainer.arrays())):
                trainer.train(lambda done, loss: show(done, loss=loss), keeper)
        self._finish(trainer.arrays())

    def _finish(self, arrays: dict[str, Array]) -> Self:
        self.coder_ = Coder(arrays, self.n_features_in_, len(self.classes_))
        return self

    def _core(self) -> Coder:
        return self.coder_

    def _restore(self, predictor: Predictor) -> None:
        super()._restore(predictor)
        self.coder_ = predictor.core

    def transform(self, X: ArrayLike) -> NDArray[np.uint8]:
        """Return the rows' codes, ``[N, n_bits]`` of 0 and 1."""
        return self._predictor().map(self.coder_.encode, self._rows(X)).view(np.uint8)

    @property
    def _n_features_out(self) -> int:
        return self.coder_.n_bits

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Return ``bit0``, ``bit1`` and so on."""
        return np.array(
            [f"bit{n}" for n, _ in enumerate(super().get_feature_names_out(input_features))], object
        )
