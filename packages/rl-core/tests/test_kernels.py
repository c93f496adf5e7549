import os
import resource
import subprocess
import sys

import numpy as np
import pytest

from rl_core.runtime.kernels import compiler

numba = pytest.importorskip("numba")
HEAD = "import numba\nfrom rl_core.runtime.kernels import compiler\n"


@pytest.fixture
def call(tmp_path, monkeypatch):
    """Call a kernel that calls another, in a new process. Return its result and its hits in the cache."""
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    (tmp_path / "outer.py").write_text(f"{HEAD}from inner import b\n@compiler(numba)\ndef a(): return b()\n")
    code = "from outer import a; print(a(), sum(a.stats.cache_hits.values()))"

    def run(value=None, **options):
        if value:
            (tmp_path / "inner.py").write_text(f"{HEAD}@compiler(numba)\ndef b(): return {value}\n")
        return subprocess.check_output(
            [sys.executable, "-Bc", code], cwd=tmp_path, text=True, **options
        ).strip()

    return run


def test_a_cached_kernel_is_renewed_when_one_that_it_calls_changes(call):
    assert [call(1), call(), call(22)] == ["1 0", "1 1", "22 0"]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_an_emptied_cache_is_filled_again(call, tmp_path, pattern):
    call(1)
    for file in tmp_path.rglob(pattern):
        file.write_bytes(b"")
    assert [call(), call()] == ["1 0", "1 1"]


def test_kernels_run_when_their_cache_cannot_be_written(call):
    assert call(1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))) == "1 0"


@pytest.mark.skipif(os.environ.get("NUMBA_BOUNDSCHECK") != "1", reason="is for make test-bounds")
def test_bounds_are_really_checked():
    @compiler(numba, _nrt=False)
    def element(array, index):
        return array[index]

    with pytest.raises(IndexError):
        element(np.zeros(2), 2)
