"""Compiling the tools' kernels, and keeping them between runs. rl-core has none, so they pass numba in."""

import pickle
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

# A command sets this, so that a first run's long pause is explained.
announces = False
_said: set[str] = set()


def compiler(numba: ModuleType, **options: Any) -> Callable[[Any], Any]:
    """Return a decorator that compiles with a cache or, where no folder is writable, without one."""
    _announce_compiling(numba)

    def decorate(function: Any) -> Any:
        kernel = numba.njit(nogil=True, **options)(function)
        # Under NUMBA_DISABLE_JIT, the function comes back as it was.
        if kernel is not function:
            try:
                kernel._cache = _cache_type()(function)  # noqa: SLF001
            except RuntimeError:
                _say("no cache folder is writable, so each run compiles; set NUMBA_CACHE_DIR to one that is")
        return kernel

    return decorate


@cache
def _cache_type() -> type:
    """Return numba's cache, mended. It has no public hook for this, so the tools bound its version."""
    function_cache: Any = import_module("numba.core.caching").FunctionCache

    class KernelCache(function_cache):
        def __init__(self, function: Any) -> None:
            super().__init__(function)
            # numba dates a kernel by its own file alone, and would go on running an old copy of one it calls.
            self._cache_file._source_stamp = _stamp(function.__module__)  # noqa: SLF001

        def load_overload(self, signature: Any, context: Any) -> Any:
            try:
                return super().load_overload(signature, context)
            except (EOFError, pickle.UnpicklingError, OSError):
                # A crash or a full disk has cut a file short. The kernel is compiled again.
                self._write(self.flush)
                return None

        def save_overload(self, signature: Any, compiled: Any) -> None:
            self._write(super().save_overload, signature, compiled)

        def _write(self, write: Callable[..., None], *arguments: Any) -> None:
            try:
                write(*arguments)
            except OSError as error:
                self.disable()
                _say(f"the kernels cannot be kept ({error.strerror}), so the next run compiles them again")

    return KernelCache


@cache
def _stamp(module: str) -> tuple[Any, ...]:
    """Date a module's file, and those of all the kernels that it imports."""
    names = vars(sys.modules[module])
    callees = {value.py_func.__module__ for value in names.values() if hasattr(type(value), "get_overload")}
    status = Path(names["__file__"]).stat()
    return status.st_mtime_ns, status.st_size, *map(_stamp, sorted(callees - {module}))


@cache
def _announce_compiling(numba: Any) -> None:
    class Announcer(numba.core.event.Listener):
        def on_start(self, event: Any) -> None:
            _say("compiling kernels; later runs will not wait for this")

        def on_end(self, event: Any) -> None:
            pass

    numba.core.event.register("numba:compile", Announcer())


def _say(message: str) -> None:
    if announces and message not in _said:
        _said.add(message)
        print(message, file=sys.stderr)
