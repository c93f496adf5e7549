"""Each tool, built as a wheel and run outside the checkout, where neither its folder nor home is writable."""

import json
import os
import subprocess
import sys
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

PACKAGES = Path(__file__).parent.parent / "packages"


@pytest.mark.release
@pytest.mark.parametrize(
    ("tool", "score", "least"),
    [
        ("rdt-recoc", "accuracy", 0.93),
        ("bhnn", "return", 190),
        ("speaker-actor", "arrived", 0.85),
        ("backtrack-parser", "fr actions", 30),
    ],
)
def test_the_demo_runs_from_wheels(tmp_path, tool, score, least):
    site = tmp_path / "site"
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-compile",
        "--target",
        site,
    ]
    subprocess.check_call([*install, PACKAGES / "rl-core", PACKAGES / tool])
    # A file in the place of each cache folder stops even root, whom permissions would not.
    for folder in {file.parent for file in site.rglob("*.py")}:
        (folder / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    places = {"PYTHONPATH": site, "HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": ""}
    outside = {
        "cwd": tmp_path,
        "env": os.environ | {name: str(path) for name, path in places.items()},
        "text": True,
    }
    where = (
        f"import rl_core, {tool.replace('-', '_')} as tool; print(rl_core.__file__, tool.__file__, sep='\\n')"
    )
    for file in subprocess.check_output([sys.executable, "-c", where], **outside).splitlines():
        assert Path(file).is_relative_to(site)
    results = json.loads(subprocess.check_output([site / "bin" / tool, "demo", "--json"], **outside))
    assert reduce(getitem, score.split(), results) >= least
