"""Many independent runs: on this machine's cores by joblib, or on a Ray cluster."""

import logging
import sys
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import redirect_stdout
from typing import Any, NamedTuple

from rl_core.runtime.errors import InputError
from rl_core.runtime.settings import check_number

# How many times a run is started again after its process dies.
_RETRIES = 2


class Outcome(NamedTuple):
    """A job's result, or else why it failed."""

    name: str
    result: Any = None
    error: str | None = None


class JobsFailed(InputError):
    """Raised once all other jobs have finished."""


def run_jobs(
    jobs: Mapping[str, Callable[[], Any]], workers: int = 1, ray: str | None = None
) -> Iterator[tuple[str, Any]]:
    """Yield each job's name and result as it finishes, and then raise ``JobsFailed`` if any did.

    Args:
        workers: Processes on this machine.
        ray: The address of a Ray cluster to use instead.
    """
    check_number("jobs", workers, 1, 1024, whole=True)
    failures = []
    for name, result, error in _on_ray(jobs, ray) if ray else _on_joblib(jobs, workers):
        if error is None:
            yield name, result
        else:
            failures.append(f"{name}: {error}")
    if failures:
        raise JobsFailed("\n".join([f"{len(failures)} of {len(jobs)} runs failed", *failures]))


def in_order(names: Iterable[str], results: Iterable[tuple[str, Any]]) -> Iterator[Any]:
    """Yield results in the order of ``names``, each as soon as those before it are known."""
    waiting, finished = deque(names), {}
    try:
        for name, result in results:
            finished[name] = result
            while waiting and waiting[0] in finished:
                yield finished.pop(waiting.popleft())
    except JobsFailed:
        yield from (finished[name] for name in waiting if name in finished)
        raise


def _attempt(name: str, run: Callable[[], Any]) -> Outcome:
    try:
        return Outcome(name, run())
    except (InputError, OSError) as error:
        return Outcome(name, error=str(error))
    except Exception:
        return Outcome(name, error=traceback.format_exc())


def _on_joblib(runs: Mapping[str, Callable[[], Any]], workers: int) -> Iterator[Outcome]:
    if workers == 1 or not runs:
        yield from (_attempt(name, run) for name, run in runs.items())
        return
    from joblib import Parallel, delayed, parallel_config

    def attempt(names: list[str]) -> Iterator[Outcome]:
        with parallel_config("loky", inner_max_num_threads=1):
            pool = Parallel(workers, return_as="generator_unordered", batch_size=1)
            return pool(delayed(_attempt)(name, runs[name]) for name in names)

    left = list(runs)
    for _ in range(_RETRIES):
        try:
            for outcome in attempt(left.copy()):
                left.remove(outcome.name)
                yield outcome
            return
        except BrokenExecutor:
            continue
    # A process that dies takes the pool with it, so only runs made one at a time show which is to blame.
    for name in left:
        try:
            yield from attempt([name])
        except BrokenExecutor:
            yield Outcome(name, error="its process died, perhaps for lack of memory")


def _on_ray(runs: Mapping[str, Callable[[], Any]], address: str) -> Iterator[Outcome]:
    try:
        import ray
    except ImportError as error:
        raise InputError("a Ray cluster needs the extra ray: pip install ray") from error
    was_connected = ray.is_initialized()
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, ignore_reinit_error=True)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"cannot reach a Ray cluster at {address}: {error}") from error
    try:
        remote = ray.remote(_attempt).options(num_cpus=1, max_retries=_RETRIES)
        pending = {remote.remote(name, run): name for name, run in runs.items()}
        while pending:
            # Ray reports a worker's death on standard output, which is for results.
            with redirect_stdout(sys.stderr):
                [finished], _ = ray.wait(list(pending))
            name = pending.pop(finished)
            try:
                yield ray.get(finished)
            except ray.exceptions.RayError as error:
                yield Outcome(name, error=str(error))
    finally:
        if not was_connected:
            ray.shutdown()
