"""Compiling the tools' kernels. rl-core has none, so they pass numba in."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

# A command sets this, so that a first run's long pause is explained.
announces = False


def compiler(numba: Any, **options: Any) -> Callable[[Any], Any]:
    """Return a decorator that compiles with a cache or, where no folder is writable, without one."""
    _listen(numba)

    def decorate(function: Any) -> Any:
        try:
            return numba.njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:
            _say(
                "no cache folder is writable, so each run compiles again; set NUMBA_CACHE_DIR to one that is"
            )
            return numba.njit(nogil=True, **options)(function)

    return decorate


@cache
def _listen(numba: Any) -> None:
    class Announcer(numba.core.event.Listener):
        def on_start(self, event: Any) -> None:
            _say("compiling kernels; later runs will not wait for this")

        def on_end(self, event: Any) -> None:
            pass

    numba.core.event.register("numba:compile", Announcer())


def _say(message: str) -> None:
    global announces
    if announces:
        announces = False
        print(message, file=sys.stderr)
