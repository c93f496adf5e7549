from .agent import BHNN as BHNN
from .agent import load as load
from .analysis.tradeoff import sweep as sweep
from .envs.slip import Slip as Slip
from .envs.slip import VectorSlip as VectorSlip
from .settings import Settings as Settings
