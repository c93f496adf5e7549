"""What the four command lines have in common: shared flags, exit statuses and result printing."""

import atexit
import gc
import io
import json
import os
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, CycloptsError, Parameter
from cyclopts.config import Dict

from rl_core.runtime import kernels
from rl_core.runtime.errors import InputError
from rl_core.runtime.settings import check_number

JsonFlag = Annotated[bool, Parameter(name="--json", help="Print the results as one JSON object.")]
Encoding = Annotated[
    str | None, Parameter(help="The input's encoding, if not UTF-8, UTF-16 or Windows-1252.")
]
# Annotate a settings dataclass with this to make each of its fields a flag.
FLAGS = Parameter(name="*")
Resume = Annotated[bool, Parameter(help="Go on from OUT.checkpoint, which an interrupted run leaves.")]
Device = Annotated[Literal["auto", "cpu", "cuda"], Parameter(help="Where gradients are computed.")]
Jobs = Annotated[int, Parameter(help="How many processes share the work.")]
Ray = Annotated[str | None, Parameter(help="The address of a Ray cluster to run on, or auto.")]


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
        if config is not None:
            from rl_core.runtime.text import read_toml

            app.config = Dict(read_toml(config), source=str(config), use_commands_as_keys=False)
        app(tokens)

    @app.command
    def info(model: Path, /, *, as_json: JsonFlag = False) -> None:
        """Show a model's kind, settings and training data."""
        from rl_core.runtime.model_file import describe_model

        print_results(describe_model(model, package), as_json)

    return app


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
    """Run a tool. A user's mistake exits 2 with its cause; Ctrl-C and a closed pipe end quietly."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    kernels.announces = True
    # Searching all the libraries' objects for cycles, as they load and at exit, slows a short run.
    gc.set_threshold(2000, 10, 1000)
    atexit.register(gc.freeze)
    try:
        with _ended_by_signals():
            app.meta()
            sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes stdout again on exit, which would report the pipe a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, CycloptsError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        message = f"{error.filename}: {error.strerror}" if named and isinstance(error, OSError) else error
        print(f"{app.name[0]}: {message}", file=sys.stderr)
        sys.exit(2)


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
        elif isinstance(value, float):
            yield name, f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
        else:
            yield (
                name,
                (", ".join(map(str, value)) or "none") if isinstance(value, list | tuple) else str(value),
            )
