import subprocess
import sys

import pytest

HEAD = "import numba\nfrom rl_core.runtime.kernels import compiler\n"


def test_a_cached_kernel_is_renewed_when_one_that_it_calls_changes(tmp_path):
    pytest.importorskip("numba")
    (tmp_path / "outer.py").write_text(f"{HEAD}from inner import b\n@compiler(numba)\ndef a(): return b()\n")
    code, answers = "from outer import a; print(a(), sum(a.stats.cache_hits.values()))", []
    for value in (1, None, 22):
        if value:
            (tmp_path / "inner.py").write_text(f"{HEAD}@compiler(numba)\ndef b(): return {value}\n")
        answers += [subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip()]
    assert answers == ["1 0", "1 1", "22 0"]
