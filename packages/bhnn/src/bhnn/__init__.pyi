from .agent import BHNN as BHNN
from .agent import load as load
from .settings import Settings as Settings
