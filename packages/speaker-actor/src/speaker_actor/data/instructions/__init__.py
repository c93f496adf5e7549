"""Generated English instructions with known routes. Their wordings are model-written."""

from speaker_actor.data.instructions.clauses import Instruction
from speaker_actor.data.instructions.generating import generate_instructions, random_directions

__all__ = ["Instruction", "generate_instructions", "random_directions"]
