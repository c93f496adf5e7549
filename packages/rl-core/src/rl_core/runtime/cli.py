"""What the four command lines have in common: shared flags, exit statuses and result printing."""

import atexit
import gc
import json
import os
import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, CycloptsError, Parameter, Token
from cyclopts.config import Dict

from rl_core.runtime import kernels
from rl_core.runtime.errors import InputError
from rl_core.runtime.files.claims import Names, claiming
from rl_core.runtime.settings import check_number

JsonFlag = Annotated[bool, Parameter(name="--json", help="Print the results as one JSON object.")]
Encoding = Annotated[
    str | None, Parameter(help="The input's encoding, if it is not UTF-8: cp1252, for example.")
]
# Annotate a settings dataclass with this to make each of its fields a flag.
FLAGS = Parameter(name="*")
Resume = Annotated[bool, Parameter(help="Go on from OUT.checkpoint, which an interrupted run leaves.")]
Device = Annotated[Literal["auto", "cpu", "cuda"], Parameter(help="Where gradients are computed.")]
Jobs = Annotated[int, Parameter(help="How many processes share the work.")]
Ray = Annotated[str | None, Parameter(help="The address of a Ray cluster to run on, or auto.")]

_MISTAKE_STATUS = 2
# What a shell reports for a program that SIGPIPE ended.
_CLOSED_PIPE_STATUS = 141
# The running command's claims on files, which end with it.
_claims = ExitStack()


def _file_to_write(hint: object, tokens: Sequence[Token]) -> Path:
    # Path would drop the slash, and a file would be written where the user meant a folder.
    if tokens[0].value.endswith(("/", os.sep)):
        raise InputError("names a folder; give the name of a file to write", tokens[0].value)
    return Path(tokens[0].value)


OutputFile = Annotated[Path, Parameter(converter=_file_to_write)]
# A file, a folder or - for standard output, kept as it was typed.
OutputFileOrFolder = Annotated[str, Parameter(allow_leading_hyphen=True)]


def claim_files(reads: Names = (), writes: Names = (), streams: Names = ()) -> None:
    """Claim files until the command ends, as ``claiming`` does. A command calls this before any work."""
    _claims.enter_context(claiming(reads, writes, streams))


def make_app(package: str, summary: str) -> App:
    """Return a tool's app, with ``info``, ``--version``, ``--config`` and ``--threads`` in place."""
    app = App(
        name=package,
        help=summary,
        help_format="plaintext",
        version=lambda: import_module("importlib.metadata").version(package),
        default_parameter=Parameter(negative=()),
        result_action="return_none",
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
    )

    @app.meta.default
    def launch(
        *tokens: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
        config: Path | None = None,
        threads: int = 1,
    ) -> None:
        """
        Args:
            config: A TOML file of settings, named like the flags. Flags override it.
            threads: CPU threads for the numerical libraries.
        """
        check_number("threads", threads, 1, 1024, whole=True)
        # The libraries read these when first imported, which commands do later.
        for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
            os.environ[variable] = str(threads)
        with _claims:
            claim_files(reads=[config], streams=["/dev/stdout", "/dev/stderr"])
            if config is not None:
                app.config = Dict(_read_config(config), source=str(config), use_commands_as_keys=False)
            app(tokens)

    @app.command
    def info(model: Path, /, *, as_json: JsonFlag = False) -> None:
        """Show a model's kind, settings and training data."""
        from rl_core.runtime.files.model_file import describe_model, find_model

        claim_files(reads=[find_model(model, package)])
        print_results(describe_model(model, package), as_json)

    return app


def _read_config(path: Path) -> dict[str, Any]:
    from rl_core.runtime.files.text import EncodingError, read_toml

    try:
        return read_toml(path)
    except EncodingError as error:
        # --encoding is for the command's data.
        raise InputError("not UTF-8 text, as TOML must be; save it as that", path, error.line) from error


def thread_count() -> int:
    """Return the value of ``--threads``, inside a command."""
    return int(os.environ["OMP_NUM_THREADS"])


@contextmanager
def _ended_by_signals() -> Iterator[None]:
    """Unwind on Ctrl-C or SIGTERM, which removes half-written files, and exit with the signal's status."""
    received: list[int] = []

    def interrupt(number: int, frame: Any) -> None:
        received.append(number)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)
    try:
        yield
    finally:
        # Compiled code may have turned the interruption into another error.
        if received:
            sys.exit(128 + received[0])


def run_app(app: App) -> None:
    """Run a tool. A user's mistake or a failed write exits 2 with its cause, and a closed pipe 141."""
    kernels.announces = True
    # Searching all the libraries' objects for cycles, as they load and at exit, slows a short run.
    gc.set_threshold(2000, 10, 1000)
    atexit.register(gc.freeze)
    try:
        _reopen_standard_output()
        with _ended_by_signals():
            app.meta()
            sys.stdout.flush()
    except BrokenPipeError:
        _end_standard_output()
        sys.exit(_CLOSED_PIPE_STATUS)
    except (InputError, CycloptsError, OSError) as error:
        _end_standard_output()
        print(f"{app.name[0]}: {_message_of(error)}", file=sys.stderr)
        sys.exit(_MISTAKE_STATUS)


def _reopen_standard_output() -> None:
    """Make it UTF-8, and buffered even under PYTHONUNBUFFERED, where Python passes over a short write."""
    if sys.stdout is None:
        raise InputError("standard output is closed")
    if sys.stdout is sys.__stdout__:
        sys.stdout = open(1, "w", encoding="utf-8", errors="backslashreplace", newline="\n", closefd=False)  # noqa: SIM115


def _end_standard_output() -> None:
    """Send what was written before an error, if that can be done."""
    try:
        if sys.stdout is not None:
            sys.stdout.flush()
    except OSError:
        # Python flushes again on exit, which would report the failure a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _message_of(error: Exception) -> str:
    if not isinstance(error, OSError) or error.strerror is None:
        return str(error)
    return f"{error.filename}: {error.strerror}" if error.filename else error.strerror


def print_results(results: Mapping[str, Any], as_json: bool = False) -> None:
    """Print named results to stdout, as JSON or as two aligned columns."""
    if as_json:
        print(json.dumps(results, ensure_ascii=False))
        return
    rows = list(_rows(results, ""))
    width = max(len(name) for name, _ in rows)
    print("\n".join(f"{name:<{width}}  {value}" for name, value in rows))


def _rows(results: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in results.items():
        name = prefix + key.replace("_", " ")
        if isinstance(value, Mapping):
            yield from _rows(value, f"{name}: ")
        else:
            yield name, _shown(value)


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value)) or "none"
    return str(value)
