"""A segmenter's part of a model file. The page docs/backtrack-parser-text.md describes it."""

from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from backtrack_parser.text.classifier import FIRST_PART, TABLE_SIZE
from backtrack_parser.text.lexicon import Lexicon
from backtrack_parser.text.multiwords import Affix, Multiwords
from backtrack_parser.text.segmenter import Segmenter
from rl_core.runtime.files.model_file import ModelFile

# Text that neither begins nor ends with white space.
_Word = Annotated[str, Meta(pattern=r"(?s)\A\S(.*\S)?\Z")]
_Affix = tuple[_Word, Annotated[tuple[_Word, ...], Meta(min_length=1)], str]


class _Metadata(Struct):
    signs: str
    unspaced: tuple[int, ...]
    spaced: bool
    multiwords: dict[str, Annotated[list[_Word], Meta(min_length=2)]]
    threshold: float
    never_leading: str = ""
    never_trailing: str = ""
    spaced_numbers: bool = False
    needs_cue: bool = False
    prefixes: tuple[_Affix, ...] = ()
    # Suffixes that stand for themselves. They come before the others.
    endings: tuple[_Word, ...] = ()
    suffixes: tuple[_Affix, ...] = ()
    abbreviations: tuple[str, ...] = ()
    table_size: Annotated[int, Meta(ge=FIRST_PART, le=TABLE_SIZE)] = FIRST_PART
    lexicon_size: int = 0


def segmenter_arrays(segmenter: Segmenter) -> dict[str, NDArray[np.generic]]:
    """Return the arrays that a model file keeps of a segmenter, by their names there."""
    return {
        "segmenter": segmenter.weights.astype(np.float16),
        "segmenter/keys": segmenter.lexicon.keys,
        "segmenter/tags": segmenter.lexicon.tags,
        "segmenter/counts": segmenter.lexicon.counts,
    }


def segmenter_metadata(segmenter: Segmenter) -> dict[str, object]:
    """Return the JSON values that a model file keeps under ``segmenter``."""
    metadata = _Metadata(
        signs=segmenter.signs,
        unspaced=segmenter.unspaced,
        spaced=segmenter.spaced,
        multiwords={form: list(words) for form, words in segmenter.multiwords.listed.items()},
        threshold=segmenter.threshold,
        never_leading=segmenter.never_leading,
        never_trailing=segmenter.never_trailing,
        spaced_numbers=segmenter.spaced_numbers,
        needs_cue=segmenter.needs_cue,
        prefixes=segmenter.multiwords.prefixes,
        suffixes=segmenter.multiwords.suffixes,
        abbreviations=segmenter.abbreviations,
        table_size=len(segmenter.weights),
        lexicon_size=len(segmenter.lexicon.keys),
    )
    return msgspec.to_builtins(metadata)


def read_segmenter(file: ModelFile) -> Segmenter:
    """Return the segmenter of a model file that has one."""
    stored = msgspec.convert(file.metadata["segmenter"], _Metadata)
    weights = np.zeros(TABLE_SIZE, np.float32)
    weights[: stored.table_size] = file.array("segmenter", np.float16, (stored.table_size,))
    prefixes = [Affix(*prefix) for prefix in stored.prefixes]
    suffixes = [Affix(ending, (ending,)) for ending in stored.endings]
    suffixes += [Affix(*suffix) for suffix in stored.suffixes]
    segmenter = Segmenter(
        weights=weights,
        signs=stored.signs,
        unspaced=stored.unspaced,
        spaced=stored.spaced,
        never_leading=stored.never_leading,
        never_trailing=stored.never_trailing,
        spaced_numbers=stored.spaced_numbers,
        needs_cue=stored.needs_cue,
        threshold=stored.threshold,
        multiwords=Multiwords(stored.multiwords, tuple(prefixes), tuple(suffixes)),
        lexicon=_read_lexicon(file, stored.lexicon_size) if stored.lexicon_size else Lexicon(),
    )
    return segmenter.with_abbreviations(stored.abbreviations)


def _read_lexicon(file: ModelFile, size: int) -> Lexicon:
    keys = file.array("segmenter/keys", np.int64, (size,))
    counts = file.array("segmenter/counts", np.int32, (size,))
    if keys[0] < 0 or (keys[1:] <= keys[:-1]).any() or counts.min() < 0:
        raise ValueError("the segmenter's lexicon is out of order")
    return Lexicon(keys, file.array("segmenter/tags", np.int32, (size,)), counts)
