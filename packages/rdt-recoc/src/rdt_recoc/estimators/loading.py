"""Opening a saved model of any kind."""

from typing import Any

from rdt_recoc.estimators.base import Estimator
from rdt_recoc.estimators.rdt import RDTClassifier, RDTRegressor
from rdt_recoc.estimators.recoc import RECOCClassifier
from rdt_recoc.prediction.predictor import KINDS, PACKAGE
from rl_core.runtime.errors import StrPath
from rl_core.runtime.model_file import open_model

ESTIMATORS: dict[str, type[Estimator]] = {
    cls.kind: cls for cls in (RDTClassifier, RDTRegressor, RECOCClassifier)
}


def load(path: StrPath) -> Any:
    """Return the fitted estimator in a model file."""
    with open_model(path, PACKAGE, *KINDS) as model:
        return ESTIMATORS[model.kind].from_file(model)
