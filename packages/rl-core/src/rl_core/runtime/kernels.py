"""Compiling the tools' kernels. rl-core has none, so they pass numba in."""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

# A command sets this, so that a first run's long pause is explained.
announces = False


def compiler(numba: Any, **options: Any) -> Callable[[Any], Any]:
    """Return a decorator that compiles with a cache or, where no folder is writable, without one."""
    _listen(numba)

    def decorate(function: Any) -> Any:
        try:
            kernel = numba.njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:
            _say(
                "no cache folder is writable, so each run compiles again; set NUMBA_CACHE_DIR to one that is"
            )
            return numba.njit(nogil=True, **options)(function)
        if kernel is not function:
            # numba dates a kernel by its own file alone, and would go on running an old copy of one it calls.
            kernel._cache._cache_file._source_stamp = _stamp(function.__module__)
        return kernel

    return decorate


@cache
def _stamp(module: str) -> tuple[Any, ...]:
    """Date a module's file, and those of all the kernels that it imports."""
    names = vars(sys.modules[module])
    callees = {value.py_func.__module__ for value in names.values() if hasattr(type(value), "get_overload")}
    status = Path(names["__file__"]).stat()
    return status.st_mtime_ns, status.st_size, *map(_stamp, sorted(callees - {module}))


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
