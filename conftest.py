"""Fixtures for every package's tests."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

# Tests run side by side on tiny problems, where library threads only fight each other.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets, which is not part of the repository."""
    folder = Path(os.environ.get("DATA", Path(__file__).parent.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the real data sets: set DATA to their folder")
    return folder.resolve()


@pytest.fixture(scope="session")
def run_tool():
    """Run an installed console script, check its exit status and return the finished process."""

    def run(tool, *arguments, status=0, stdin=None):
        command = [Path(sys.executable).parent / tool, *map(str, arguments)]
        done = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", timeout=300)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        done.stderr = re.sub("compiling kernels.*\n", "", done.stderr)
        return done

    return run


@pytest.fixture(scope="session")
def damage_model():
    """Copy a model file, after ``change(arrays, metadata)`` and without the writer's own checks."""

    def damage(source, target, change):
        with safe_open(source, "numpy") as file:
            metadata = json.loads(file.metadata()["model"])
        change(arrays := load_file(source), metadata)
        save_file(
            {name: array.copy() for name, array in arrays.items()}, target, {"model": json.dumps(metadata)}
        )
        return target

    return damage
