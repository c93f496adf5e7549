from .agent import BHNN as BHNN
from .agent import load as load
from .settings import Settings as Settings
from .slip import Slip as Slip
from .slip import VectorSlip as VectorSlip
from .tradeoff import sweep as sweep
