"""Many trainings, whose models and scores are kept in a folder."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from rl_core.runtime.errors import InputError, StrPath
from rl_core.runtime.files.claims import check_claims, locked
from rl_core.runtime.files.records import Record, first_difference, read_record, write_record
from rl_core.runtime.parallel.jobs import run_jobs
from rl_core.runtime.training import Saveable

Scores = dict[str, Any]


class Training(NamedTuple):
    """A function that trains and scores a model, and JSON values that say what it does.

    Without an ``identity``, no earlier run is taken for the same.
    """

    run: Callable[[], tuple[Saveable, Scores]]
    identity: Any = None


def run_trainings(
    trainings: Mapping[str, Training],
    folder: StrPath | None,
    workers: int = 1,
    ray: str | None = None,
    subject: Callable[[Any], object] = lambda identity: None,
) -> Iterator[tuple[str, Scores]]:
    """Yield each training's name and scores, as ``run_jobs`` does.

    Args:
        folder: Keeps each model as ``NAME.safetensors``, and its scores as ``NAME.json``. A training that is
            there already is not repeated. One of that name with other settings moves to ``earlier/``.
        subject: Says from an identity what was trained on. A folder that holds another subject is refused.
    """
    runs = {name: training.run for name, training in trainings.items()}
    if folder is None:
        for name, (_, scores) in run_jobs(runs, workers, ray):
            yield name, scores
        return
    Path(folder).mkdir(parents=True, exist_ok=True)
    places = {name: _place_of(Path(folder), name) for name in trainings}
    check_claims(writes=[file for place in places.values() for file in place])
    with ExitStack() as locks:
        finished = {}
        for name, place in places.items():
            locks.enter_context(locked(place.model))
            if record := _same_run(place, trainings[name].identity, subject):
                finished[name] = record.result
                del runs[name]
        yield from finished.items()
        for name, (model, scores) in run_jobs(runs, workers, ray):
            _set_aside(Path(folder), name)
            model.save(places[name].model)
            write_record(places[name].record, Record(trainings[name].identity, scores))
            yield name, scores


class _Place(NamedTuple):
    model: Path
    record: Path


def _place_of(folder: Path, name: str) -> _Place:
    return _Place(folder / f"{name}.safetensors", folder / f"{name}.json")


def _same_run(place: _Place, identity: Any, subject: Callable[[Any], object]) -> Record | None:
    """Return the record of an earlier run with this identity, if its model is there."""
    record = read_record(place.record)
    if record is None or record.identity is None or identity is None or not place.model.exists():
        return None
    if subject(record.identity) != subject(identity):
        cause = f"was trained on {subject(record.identity)}; choose another folder for {subject(identity)}"
        raise InputError(cause, place.model)
    return record if first_difference(record.identity, identity) is None else None


def _set_aside(folder: Path, name: str) -> None:
    """Move an earlier run of this name out of the way, to the first number that is free."""
    place = _place_of(folder, name)
    if not any(map(Path.exists, place)):
        return
    (folder / "earlier").mkdir(exist_ok=True)
    numbered = (_place_of(folder / "earlier", f"{name}.{number}") for number in count(1))
    free = next(other for other in numbered if not any(map(Path.exists, other)))
    for file, target in zip(place, free, strict=True):
        if file.exists():
            file.rename(target)
    print(f"the earlier run {name} is now in {folder / 'earlier'}", file=sys.stderr)
