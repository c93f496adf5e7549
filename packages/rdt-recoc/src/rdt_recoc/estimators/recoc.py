"""Reinforced error-correcting output codes as a scikit-learn estimator."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from rdt_recoc.codes.config import choose_config
from rdt_recoc.codes.model import Coder
from rdt_recoc.data.dataset import Dataset
from rdt_recoc.estimators.base import RandomState, TrainingRun
from rdt_recoc.estimators.classifier import AddLateRows, Classifier, ClassWeight
from rdt_recoc.prediction.predictor import Predictor
from rdt_recoc.settings import Baseline, CodeSettings, Decoder, Gradient, Preset
from rl_core import ranks
from rl_core.runtime.errors import keeping_last_good
from rl_core.runtime.progress import progress_bar

# With more rows than this, a second coder is not trained for the calibration. It can spare those held out.
_MAX_REHEARSED_ROWS = 25_000


class RECOCClassifier(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Classifier[CodeSettings]):
    """Learns a binary code for each row, and a decoder from codes to classes (thesis, section 3.3).

    ``CodeSettings`` describes the settings, and ``RDTClassifier`` the other arguments.

    Args:
        device: Where it trains: ``cpu``, ``cuda`` or ``auto``.
    """

    kind = "recoc"
    settings_class = CodeSettings

    def __init__(
        self,
        *,
        n_bits: int = 64,
        hidden: int | None = None,
        gradient: Gradient = "straight_through",
        baseline: Baseline | None = None,
        decoder: Decoder | None = None,
        regulariser: float = 0.0,
        budget: int | None = None,
        epochs: int | None = None,
        learning_rate: float = 1.0,
        noise: float | None = None,
        preset: Preset = "default",
        summary: bool = True,
        class_weight: ClassWeight = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
        device: str = "cpu",
    ) -> None:
        self.n_bits = n_bits
        self.hidden = hidden
        self.gradient = gradient
        self.baseline = baseline
        self.decoder = decoder
        self.regulariser = regulariser
        self.budget = budget
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.noise = noise
        self.preset = preset
        self.summary = summary
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.device = device

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _is_cheap_to_rehearse(self, data: Dataset) -> bool:
        return len(data) <= _MAX_REHEARSED_ROWS

    def _fit_core(self, run: TrainingRun[CodeSettings]) -> AddLateRows:
        # Only training needs torch.
        from rdt_recoc.codes import resuming
        from rdt_recoc.codes.distributed import DistributedCodeTrainer
        from rdt_recoc.codes.training import CodeTrainer
        from rl_core.nn.devices import choose_device
        from rl_core.nn.weights import seeded

        def keep_coder() -> "RECOCClassifier":
            self.coder_ = trainer.coder()
            return self

        config = choose_config(run.settings, run.data, len(self.classes_))
        trainer_class = DistributedCodeTrainer if ranks.count() > 1 else CodeTrainer
        torch_seed = int(run.generator.integers(2**31))
        with seeded(torch_seed), progress_bar("codes", 1.0, show=self.verbose) as show:
            trainer = trainer_class(run.data, config, run.generator, choose_device(self.device))
            with keeping_last_good(keep_coder):
                for epoch in resuming.epochs(trainer, run.checkpoint):
                    loss = trainer.train_epoch(epoch)
                    show((epoch + 1) / config.epochs, loss=loss)
        keep_coder()
        return lambda late: None

    def _core(self) -> Coder:
        return self.coder_.with_budget(self.budget)

    def _restore(self, predictor: Predictor) -> None:
        super()._restore(predictor)
        assert isinstance(predictor.core, Coder)
        self.coder_ = predictor.core.with_budget(None)

    def transform(self, X: ArrayLike) -> NDArray[np.uint8]:
        """Return the rows' codes, ``[N, n_bits]`` of 0 and 1."""
        return self.as_predictor().map_chunks(self.coder_.encode, self._features(X).X).view(np.uint8)

    @property
    def _n_features_out(self) -> int:
        return self.coder_.n_bits

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Return ``bit0``, ``bit1`` and so on."""
        # The inherited method checks the estimator and the names given.
        n_bits = len(super().get_feature_names_out(input_features))
        return np.array([f"bit{bit}" for bit in range(n_bits)], object)
