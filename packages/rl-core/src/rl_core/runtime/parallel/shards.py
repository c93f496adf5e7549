"""One input file to one output file, for many files, on several processes or machines."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from rl_core.runtime.errors import InputError, StrPath
from rl_core.runtime.files.claims import check_claims, claiming, locked
from rl_core.runtime.files.output import writing
from rl_core.runtime.files.records import Record, first_difference, read_record, write_record
from rl_core.runtime.parallel.jobs import run_jobs

Convert = Callable[[Path, TextIO], None]
_RECORDS = ".finished"


def convert_files(
    convert: Convert,
    files: Sequence[Path],
    out: StrPath | None,
    suffix: str,
    model: Path,
    options: object,
    jobs: int = 1,
    ray: str | None = None,
) -> None:
    """Convert one file to ``out`` or standard output, or several into the folder ``out``.

    In a folder, ``NAME`` becomes ``NAME + suffix``. It is skipped if that was made from the same input
    and model with the same ``options``, which are JSON values. A cluster's machines must see the same paths.

    Args:
        out: As the user typed it, since a final slash names a folder.
    """
    if not files:
        raise InputError("name a file to read, or - for standard input")
    is_folder = out is not None and (os.fspath(out).endswith(("/", os.sep)) or Path(out).is_dir())
    if len(files) == 1 and not is_folder and ray is None:
        with claiming(reads=[model, *files], streams=[out]), writing(out) as output:
            convert(files[0], output)
        return
    if out is None or Path(out).is_file() or Path("-") in (Path(out), *files):
        raise InputError(
            "several files, or --ray, need --out FOLDER, and a folder's files cannot come from standard input"
        )
    if len({file.name.casefold() for file in files}) < len(files):
        raise InputError("two of the files have the same name, so their outputs would too")
    folder = Path(out).resolve()
    shards = [
        _Shard(convert, file.name, _stamp(file), _stamp(model), suffix, options, folder) for file in files
    ]
    (folder / _RECORDS).mkdir(parents=True, exist_ok=True)
    check_claims(reads=[model, *files], writes=[shard.target for shard in shards])
    waiting = {shard.name: shard.run for shard in shards if not shard.is_done()}
    for _ in run_jobs(waiting, jobs, ray):
        pass


def _stamp(file: Path) -> list[Any]:
    """Return a file's path, size and time, by which a change to it is noticed."""
    status = file.stat()
    return [str(file.resolve()), status.st_size, status.st_mtime_ns]


@dataclass(frozen=True)
class _Shard:
    """One file's conversion. Its record says which input the output in the folder belongs to."""

    convert: Convert
    name: str
    input_stamp: list[Any]
    model_stamp: list[Any]
    suffix: str
    options: object
    folder: Path

    @property
    def target(self) -> Path:
        return self.folder / (self.name + self.suffix)

    @property
    def record_file(self) -> Path:
        return self.folder / _RECORDS / f"{self.name}.json"

    @property
    def identity(self) -> list[Any]:
        return [self.input_stamp, self.model_stamp, self.suffix, self.options]

    def is_done(self) -> bool:
        """Return whether the output is there already. Refuse to replace that of another input."""
        record = read_record(self.record_file)
        if record is None:
            if self.target.exists():
                raise InputError("is there already, from no run on this folder; move it away", self.target)
            return False
        (source, *_), _, suffix, _ = record.identity
        if source != self.input_stamp[0]:
            for output in (self.target, self.folder / (self.name + suffix)):
                if output.exists():
                    cause = f"holds the result for {source}, which has the same name; choose another folder"
                    raise InputError(cause, output)
        return self.target.exists() and first_difference(record.identity, self.identity) is None

    def run(self) -> None:
        with locked(self.record_file), locked(self.target):
            # Another run may have written it since the command began.
            if self.is_done():
                return
            # With no model in it, this record says whose the output is, but not that it is complete.
            write_record(self.record_file, Record([self.input_stamp, None, self.suffix, None]))
            with writing(self.target) as output:
                self.convert(Path(self.input_stamp[0]), output)
            write_record(self.record_file, Record(self.identity))
