"""A stream of work on several threads, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_in_order(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int,
    is_paused: Callable[[], bool] = lambda: False,
) -> Iterator[Result]:
    """Yield what ``map`` would, errors included, reading only a few items ahead.

    Args:
        is_paused: Says that the next item must be waited for. All results so far are then yielded first.
    """
    if threads == 1:
        yield from map(function, items)
        return
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        source = iter(items)
        while True:
            try:
                pending.append(pool.submit(function, next(source)))
                most_pending = 0 if is_paused() else threads
            except StopIteration:
                break
            except Exception:
                yield from (future.result() for future in pending)
                raise
            while len(pending) > most_pending:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
