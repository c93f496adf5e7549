"""Each tool in a new environment outside the checkout: from the wheels, and from a git URL."""

import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import pytest

pytestmark = pytest.mark.release
ROOT = Path(__file__).parent.parent
TOOLS = ["rdt-recoc", "bhnn", "speaker-actor", "backtrack-parser"]
NEED_AN_EXTRA = (
    "backtrack_parser.encoders.transformer",
    "backtrack_parser.rereading.rereader",
    "backtrack_parser.spacy_pipeline",
    "backtrack_parser.training.second_stage",
)
# What each demo's results must show.
DEMOS = {
    "rdt-recoc": lambda results: results["accuracy"] >= 0.93,
    "bhnn": lambda results: results["return"] >= 190,
    "speaker-actor": lambda results: results["arrived"] >= 0.85,
    "backtrack-parser": lambda results: (
        results["en"]["7 plan"] == "NOUN  nsubj of work" and results["fr"]["10 pluie"] == "NOUN  obj of aime"
    ),
}


def run(*command, **options):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    options["env"] = environment | {name: str(value) for name, value in options.get("env", {}).items()}
    return subprocess.check_output(list(map(str, command)), text=True, **options)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The packages as they are now, committed to a repository of their own."""
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(
        ROOT / "packages", folder / "packages", ignore=shutil.ignore_patterns("__pycache__", ".*")
    )
    for command in ("init", "add .", "-c user.name=test -c user.email=test@localhost commit -m packages"):
        run("git", *command.split(), cwd=folder)
    return folder


def new_environment(folder):
    """Return its python. It gets links to this torch, in place of a download of several GB."""
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    [site], torch = folder.glob("lib/*/site-packages"), distribution("torch")
    for name in {file.parts[0] for file in torch.files} - {".."}:
        (site / name).symlink_to(torch.locate_file(name))
    return folder / "bin/python", site


def check_demo(python, tool, **options):
    results = json.loads(run(python.with_name(tool), "demo", "--json", cwd=python.parent, **options))
    assert DEMOS[tool](results), results


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_installs_with_rl_core_alone_and_does_its_job(tool, repository, tmp_path):
    (python, site), own, dist = new_environment(tmp_path / "env"), ["rl-core", tool], tmp_path / "dist"
    run(
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "-q",
        "--no-deps",
        "-w",
        dist,
        *(ROOT / "packages" / n for n in own),
    )
    pip = [sys.executable, "-m", "pip", "--quiet", "--python", python]
    run(*pip, "install", "--no-compile", "--find-links", dist, *dist.glob(f"{tool.replace('-', '_')}-*.whl"))
    assert [name for name in TOOLS if (site / name.replace("-", "_")).exists()] == [tool]
    # Every module, so that an import which is not declared cannot hide in another command.
    modules = [
        ".".join(file.relative_to(site).with_suffix("").parts)
        for name in own
        for file in (site / name.replace("-", "_")).rglob("[a-z]*.py")
    ]
    modules = [name for name in modules if not name.startswith(NEED_AN_EXTRA)]
    run(python, "-c", f"import {', '.join(modules)}", cwd=tmp_path)
    check_demo(python, tool)

    run(*pip, "uninstall", "--yes", *own)
    assert not python.with_name(tool).exists()
    run(
        *pip,
        "install",
        "--no-compile",
        *(f"git+{repository.as_uri()}#subdirectory=packages/{n}" for n in own),
    )
    # Now neither the installation nor home is writable. A file in a folder's place stops even root.
    for folder in {file.parent for name in own for file in (site / name.replace("-", "_")).rglob("*.py")}:
        shutil.rmtree(folder / "__pycache__", ignore_errors=True)
        (folder / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    check_demo(python, tool, env={"HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": ""})
