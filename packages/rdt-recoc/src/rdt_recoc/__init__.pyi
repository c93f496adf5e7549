from .estimators.files import fit_file as fit_file
from .estimators.files import load as load
from .estimators.rdt import RDTClassifier as RDTClassifier
from .estimators.rdt import RDTRegressor as RDTRegressor
from .estimators.recoc import RECOCClassifier as RECOCClassifier
from .io.source import Source as Source
from .prediction.files import evaluate_file as evaluate_file
from .prediction.files import predict_file as predict_file
