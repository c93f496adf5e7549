"""No command loses a file, misreads one, or keeps an answer waiting."""

import gzip
import json
import os
import resource
import select
import shutil
import stat
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from rl_core.runtime.files.claims import claiming

BIN = Path(sys.executable).parent
STORED = Path(__file__).parent / "format-2"
SHORT_RUN = ["--cost", "1", "--copies", "4", "--rollout-steps", "8", "--max-episode-steps", "10"]


class Use(NamedTuple):
    """A command that answers lines of its input, which is the argument that follows these."""

    command: list
    line: str
    header: str = ""


USES = {
    "rdt-recoc": Use(["rdt-recoc", "predict", STORED / "rdt.safetensors"], "0.5,-1,2\n", "a,b,c\n"),
    "bhnn": Use(["bhnn", "predict", STORED / "bhnn.safetensors"], "[0.1, 0, 0, 0]\n"),
    "speaker-actor": Use(
        ["speaker-actor", "follow", STORED / "actor.safetensors", "--file"],
        '{"text": "turn left", "start": [2, 2, 90]}\n',
    ),
    "backtrack-parser": Use(["backtrack-parser", "parse", "en", "--json"], "The dog barked.\n"),
}
EACH_TOOL = pytest.mark.parametrize("use", USES.values(), ids=USES)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_input(use, lines=2):
    content = use.header + use.line * lines
    Path("in").write_text(content)
    return content


def start(command, *arguments, **options):
    return subprocess.Popen([BIN / command[0], *command[1:], *arguments], stderr=subprocess.PIPE, **options)


def finish(process):
    """Return the exit status and the messages."""
    messages = process.communicate(timeout=300)[1].decode()
    assert "Traceback" not in messages
    return process.returncode, messages


@EACH_TOOL
def test_each_line_of_a_pipe_is_answered_before_the_next_is_sent(use):
    process = start(
        use.command, "-", "--threads", "2", stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    )
    process.stdin.write(use.header.encode())
    for _ in range(3):
        process.stdin.write(use.line.encode())
        # The limit only keeps a failure from waiting for ever.
        assert select.select([process.stdout], [], [], 200)[0]
        assert process.stdout.readline().strip()
    process.stdin.close()
    assert (process.stdout.read(), process.wait()) == (b"", 0)


@EACH_TOOL
def test_the_file_behind_standard_input_is_not_replaced(use):
    content = write_input(use)
    with Path("in").open() as source:
        status, message = finish(start(use.command, "-", "--out", "in", stdin=source))
    assert (status, "is also an input" in message, Path("in").read_text()) == (2, True, content)


@EACH_TOOL
def test_answers_are_not_added_to_their_own_input(use):
    content = write_input(use)
    with Path("in").open("a") as sink:
        status, message = finish(start(use.command, "in", stdout=sink))
    assert (status, "standard output is sent to it" in message, Path("in").read_text()) == (2, True, content)


@EACH_TOOL
def test_the_settings_file_is_not_replaced(use, run_tool):
    write_input(use)
    Path("c.toml").write_text("# settings\n")
    done = run_tool(*use.command, "in", "--config", "c.toml", "--out", "c.toml", status=2)
    assert ("is also an input" in done.stderr, Path("c.toml").read_text()) == (True, "# settings\n")


@EACH_TOOL
def test_the_name_of_the_output_says_how_it_is_written(use, run_tool):
    write_input(use)
    answers = run_tool(*use.command, "in", "--out", "-").stdout
    assert (len(answers.splitlines()), Path("-").exists()) == (2, False)

    private = Path("out.gz")
    private.touch(0o600)
    run_tool(*use.command, "in", "--out", private)
    assert (gzip.decompress(private.read_bytes()).decode(), stat.S_IMODE(private.stat().st_mode)) == (
        answers,
        0o600,
    )

    Path("all").write_text("earlier\n")
    with Path("all").open("a") as sink:
        assert finish(start(use.command, "in", "--out", "/dev/stdout", stdout=sink))[0] == 0
    assert Path("all").read_text() == "earlier\n" + answers


@EACH_TOOL
def test_a_short_write_is_a_failure(use):
    write_input(use, lines=700)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))

    with Path("out").open("w") as sink:
        environment = os.environ | {"PYTHONUNBUFFERED": "1"}
        status, message = finish(start(use.command, "in", stdout=sink, env=environment, preexec_fn=limit))
    assert (status, "standard output: File too large" in message) == (2, True)


@EACH_TOOL
def test_text_that_is_not_utf8_is_refused_with_its_line(use, run_tool):
    Path("in").write_bytes(use.line.encode() + "привет\n".encode("koi8-r"))
    message = run_tool(*use.command, "in", status=2).stderr
    assert "in, line 2: not valid utf-8" in message
    assert "--encoding cp1252" in message


@EACH_TOOL
def test_file_names_need_not_be_utf8(use, run_tool):
    write_input(use)
    source, model, out = (os.fsdecode(b"caf\xe9 " + name) for name in (b"in", b"model", b"out"))
    Path("in").rename(source)
    tool, verb, stored, *flags = use.command
    shutil.copy(stored if isinstance(stored, Path) else STORED / "parser.safetensors", model)
    run_tool(tool, verb, model, *flags, source, "--out", out)
    assert len(Path(out).read_text().splitlines()) >= 1


@pytest.mark.parametrize("kind", ["rdt", "bhnn", "actor", "parser"])
def test_a_second_training_for_one_output_is_refused(trainings, run_tool, kind):
    with claiming(writes=["model"]):
        assert "another run is writing it" in run_tool(*trainings[kind], "--out", "model", status=2).stderr
    assert list(Path().iterdir()) == []


def test_an_output_that_cannot_be_written_is_refused_before_training(run_tool):
    Path("link").symlink_to("absent/model")
    causes = {
        "link": "does not exist",
        "n" * 250: "too long",
        "models/": "names a folder",
        "-": "standard output",
    }
    for out, cause in causes.items():
        # Training would fail in another way, on this environment.
        assert cause in run_tool("bhnn", "train", "Absent-v0", "--cost", 1, "--out", out, status=2).stderr


def test_a_model_may_have_a_long_name(run_tool):
    run_tool("bhnn", "train", "CartPole-v1", *SHORT_RUN, "--steps", 50, "--out", "n" * 243)
    assert [len(path.name) for path in Path().iterdir()] == [243]


def test_a_log_is_written_over_nothing_else(run_tool):
    content = Path(shutil.copy(STORED / "bhnn.safetensors", "old")).read_bytes()
    commands = {
        "is also an input": ["--init", "old", "--log", "old", "--out", "new"],
        "two outputs": ["--cost", 1, "--log", "new", "--out", "new"],
        "something other than a log": ["--cost", 1, "--log", "old", "--out", "new"],
    }
    for cause, flags in commands.items():
        assert cause in run_tool("bhnn", "train", "CartPole-v1", "--steps", 50, *flags, status=2).stderr
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"old": content}


@pytest.mark.parametrize("use", [USES["rdt-recoc"], USES["backtrack-parser"]], ids=lambda use: use.command[0])
def test_a_folder_of_results_keeps_those_of_another_input(use, run_tool):
    for month, lines in (("jan", 1), ("feb", 2)):
        write_input(use, lines)
        Path(month).mkdir()
        Path("in").rename(f"{month}/n.txt")
    run_tool(*use.command, "jan/n.txt", "--out", "out/")
    assert "has the same name" in run_tool(*use.command, "feb/n.txt", "--out", "out/", status=2).stderr
    assert [len(path.read_text().splitlines()) for path in Path("out").glob("n.*")] == [1]


SWEEP = ["--budgets", "0.5", "0.9", "--steps", "50", "--episodes", "2", "--max-episode-steps", "10"]


def test_a_sweep_keeps_the_agents_of_another_environment(run_tool):
    run_tool("bhnn", "sweep", "CartPole-v1", *SWEEP, "--models", "runs")
    kept = {path: path.read_bytes() for path in Path("runs").iterdir()}
    done = run_tool("bhnn", "sweep", "bhnn/Rooms-v0", *SWEEP, "--models", "runs", status=2)
    assert "was trained on CartPole-v1" in done.stderr
    assert {path: path.read_bytes() for path in Path("runs").iterdir()} == kept
    assert json.loads(kept[Path("runs/bhnn-0.9.json")])["result"]["budget"] == 0.9


def test_a_sweep_whose_reader_leaves_does_not_report_success():
    process = start(["bhnn", "sweep", "CartPole-v1", *SWEEP], stdout=subprocess.PIPE)
    process.stdout.close()
    assert (process.wait(), process.stderr.read()) == (141, b"")
