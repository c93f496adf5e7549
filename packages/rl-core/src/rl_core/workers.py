"""Worker processes that stream results to their parent, and never outlive it."""

import io
import os
import pickle
import signal
import threading
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from multiprocessing import parent_process
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

import cloudpickle
import torch
import torch.multiprocessing

Result = TypeVar("Result")
_SECONDS_TO_FINISH = 5.0


class WorkerError(RuntimeError):
    """A worker process raised an exception or died."""


def run_workers(
    work: Callable[..., Iterator[Result]], jobs: Sequence[tuple[Any, ...]]
) -> Generator[Result, None, None]:
    """Spawn ``work(*job)`` for each job, and yield what they yield, in order of arrival.

    Tensors in shared memory stay shared; anything else, lambdas and local classes included, is
    copied. A worker runs at most one result ahead of its reader. Closing the generator ends them all.
    """
    context = torch.multiprocessing.get_context("spawn")
    workers: dict[Any, Any] = {}
    try:
        for job in jobs:
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs, *_pack((work, job))))
            process.start()
            theirs.close()
            workers[ours] = process
        running = set(workers)
        while running:
            # A worker's own children may hold its pipe open after it dies, so look at the process too.
            ready = wait(list(running), timeout=1.0)
            for pipe in [pipe for pipe in running if pipe in ready or not workers[pipe].is_alive()]:
                finished, result = _receive(pipe, workers[pipe])
                if finished:
                    running.remove(pipe)
                else:
                    yield result
                    with suppress(ConnectionError):
                        pipe.send(True)
    finally:
        for pipe in workers:
            pipe.close()
        for process in workers.values():
            process.join(_SECONDS_TO_FINISH)
            process.kill()
            process.join()


def _pack(value: Any) -> tuple[bytes, list[torch.Tensor]]:
    """Pickle by cloudpickle, setting aside the shared tensors for multiprocessing to pass on."""
    shared: list[torch.Tensor] = []

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, item: Any) -> int | None:
            if not (isinstance(item, torch.Tensor) and item.is_shared()):
                return None
            shared.append(item)
            return len(shared) - 1

    buffer = io.BytesIO()
    Pickler(buffer).dump(value)
    return buffer.getvalue(), shared


def _receive(pipe: Connection, process: Any) -> tuple[bool, Any]:
    kind, content = "died", None
    with suppress(EOFError, ConnectionError):
        if pipe.poll():
            kind, content = pipe.recv()
    if kind == "died":
        process.join(_SECONDS_TO_FINISH)
        raise WorkerError(
            f"a worker died with exit code {process.exitcode}. A script that starts workers must do so "
            "under `if __name__ == '__main__':`"
        )
    if kind == "failed":
        raise WorkerError(f"a worker failed:\n{content}")
    return kind == "finished", content


def _serve(pipe: Connection, packed: bytes, shared: list[torch.Tensor]) -> None:
    # Ctrl-C reaches the whole process group; the parent decides what happens.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    torch.set_num_threads(1)

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, index: int) -> torch.Tensor:
            return shared[index]

    # A closed pipe is the parent's way of saying stop.
    with suppress(EOFError, ConnectionError):
        try:
            work, job = Unpickler(io.BytesIO(packed)).load()
            with closing(work(*job)) as results:
                for count, result in enumerate(results):
                    if count:
                        pipe.recv()
                    pipe.send(("result", result))
            pipe.send(("finished", None))
        except Exception:
            pipe.send(("failed", traceback.format_exc()))
        while True:
            pipe.recv()


def _exit_with_parent() -> None:
    parent = parent_process()
    if parent is not None:
        parent.join()
        os._exit(1)
