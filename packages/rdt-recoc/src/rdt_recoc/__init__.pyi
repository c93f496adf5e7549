from .files import evaluate_file as evaluate_file
from .files import fit_file as fit_file
from .files import predict_file as predict_file
from .formats.source import Source as Source
from .loading import load as load
from .rdt import RDTClassifier as RDTClassifier
from .rdt import RDTRegressor as RDTRegressor
from .recoc import RECOCClassifier as RECOCClassifier
