"""One input file to one output file, for many files, on several processes or machines."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from rl_core.runtime.errors import InputError
from rl_core.runtime.jobs import Job, run_jobs
from rl_core.runtime.output import check_output, writing

Convert = Callable[[Path, TextIO], None]
_RECORDS = ".finished"


def convert_files(
    convert: Convert,
    files: Sequence[Path],
    out: Path | None,
    suffix: str,
    model: Path,
    identity: Any,
    jobs: int = 1,
    ray: str | None = None,
) -> None:
    """Convert one file to ``out`` or standard output, or several into the folder ``out``.

    In a folder, ``NAME`` becomes ``NAME + suffix``. It is skipped if that was made from the same input
    and model with the same ``identity``. A cluster's machines must see the same paths.
    """
    if not files:
        raise InputError("name a file to read, or - for standard input")
    if len(files) == 1 and not (out and out.is_dir()) and ray is None:
        if out:
            check_output(out, model, *files)
        return _convert_one(convert, files[0], out)
    if out is None or out.is_file() or Path("-") in files:
        raise InputError("several files, or --ray, need --out FOLDER, and cannot come from standard input")
    if len({file.name.casefold() for file in files}) < len(files):
        raise InputError("two of the files have the same name, so their outputs would too")
    stamps, inputs = [_stamp(file) for file in files], {file.resolve() for file in (*files, model)}
    out.mkdir(parents=True, exist_ok=True)
    runs = {}
    for file, stamp in zip(files, stamps, strict=True):
        target = (out / (file.name + suffix)).resolve()
        check_output(target, *[target] * (target in inputs))
        if not target.exists():
            (out / _RECORDS / f"{file.name}.json").unlink(missing_ok=True)
        runs[file.name] = Job(
            partial(_convert_one, convert, file.resolve(), target), [stamp, _stamp(model), suffix, identity]
        )
    for _ in run_jobs(runs, jobs, ray, out / _RECORDS):
        pass
    return None


def _stamp(file: Path) -> list[Any]:
    status = file.stat()
    return [str(file.resolve()), status.st_size, status.st_mtime_ns]


def _convert_one(convert: Convert, file: Path, out: Path | None) -> None:
    with writing(out) as output:
        convert(file, output)
