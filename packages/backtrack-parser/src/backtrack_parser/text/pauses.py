"""Live input: the pauses of a pipe, at which all that is complete must be answered."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from backtrack_parser.sentence import Sentence
from rl_core.runtime.files.text import Lines

_LINES_AT_ONCE = 100


class Pause:
    """Stands among lines or sentences where the next one must be waited for."""


def with_pauses(lines: Lines) -> Iterator[str | Pause]:
    """Yield the lines of a file or a pipe, and its pauses."""
    while ahead := lines.peek(_LINES_AT_ONCE + 1):
        yield from lines.take(_LINES_AT_ONCE)
        # `is_paused` reads on through blank lines, so it is asked only when none is left.
        if len(ahead) <= _LINES_AT_ONCE and lines.is_paused():
            yield Pause()


class SentenceStream(Iterator[Sentence]):
    """An iterator over sentences that also knows where its input paused."""

    def __init__(self, items: Iterable[Sentence | Pause]) -> None:
        self._items = iter(items)

    def __next__(self) -> Sentence:
        item = next(self._items)
        while isinstance(item, Pause):
            item = next(self._items)
        return item

    def bursts(self) -> Iterator[Iterator[Sentence]]:
        """Yield the sentences from each pause to the next. A burst ends without waiting for more input."""
        for is_pause, items in groupby(self._items, lambda item: isinstance(item, Pause)):
            if not is_pause:
                yield SentenceStream(items)
