"""From words to vectors: one protocol, and the encoders that follow it."""

from backtrack_parser.encoders.protocol import Encoder, Encoding, StoredEncoder
from backtrack_parser.encoders.word_parts import WordPartEncoder

__all__ = ["Encoder", "Encoding", "StoredEncoder", "WordPartEncoder"]
