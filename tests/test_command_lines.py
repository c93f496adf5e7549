"""What the four commands do alike."""

import subprocess
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

from rl_core.runtime.files.model_file import save_model

pytestmark = pytest.mark.parametrize("tool", ["rdt-recoc", "bhnn", "speaker-actor", "backtrack-parser"])


def test_version_and_verbs(run_tool, tool):
    assert run_tool(tool, "--version").stdout.strip() == version(tool)
    assert {"train", "evaluate", "info", "demo"} <= set(run_tool(tool, "--help").stdout.split())


def test_the_page_of_speeds_has_every_command(tool):
    page = (Path(__file__).parent.parent / "docs/speed.md").read_text("utf-8")
    verbs = [verb for verb in import_module(f"{tool.replace('-', '_')}.cli").app if not verb.startswith("-")]
    assert len(verbs) > 5
    assert [verb for verb in verbs if f"`{tool} {verb}" not in page and f"`{verb}`" not in page] == []


def test_help_needs_no_heavy_library(tool):
    heavy = "{'torch', 'numba', 'sklearn', 'matplotlib'}"
    code = f"import sys, {tool.replace('-', '_')}.cli; print(*{heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_predicting_needs_neither_torch_nor_scikit_learn(tool, tmp_path):
    (table := tmp_path / "rows.csv").write_text("1,2,3\n")
    (recording := tmp_path / "steps.jsonl").write_text("[0, 0, 0, 0]\n")
    stored = Path(__file__).parent / "format-1"
    commands = {
        "bhnn": [["predict", stored / "bhnn.safetensors", recording]],
        "rdt-recoc": [["predict", stored / f"{kind}.safetensors", table] for kind in ("rdt", "recoc")],
        "backtrack-parser": [["parse", "en", table]],
    }
    code = f"import sys, {tool.replace('-', '_')}.cli as cli; cli.main()"
    code += "; print({'torch', 'sklearn'} & set(sys.modules))"
    for command in commands.get(tool, [["--version"]]):
        assert subprocess.check_output([sys.executable, "-c", code, *command], text=True).endswith(
            "\nset()\n"
        )


def test_a_missing_or_wrong_model_exits_2_with_its_name(run_tool, tool, tmp_path):
    save_model(tmp_path / "foreign", "rl-core", "ppo", {"weights": np.zeros(1)}, {})
    (tmp_path / "notes").write_text("not a model")
    causes = {
        "absent": "no such model file",
        "foreign": f"not a {tool} one",
        "notes": f"is not a {tool} model",
    }
    for name, cause in causes.items():
        done = run_tool(tool, "info", tmp_path / name, status=2)
        assert done.stderr.startswith(f"{tool}: {tmp_path / name}: ")
        assert (cause in done.stderr, done.stderr.count("\n"), done.stdout) == (True, 1, "")


def test_a_misspelt_flag_or_setting_exits_2(run_tool, tool, tmp_path):
    assert "--sead" in run_tool(tool, "demo", "--sead", 1, status=2).stderr
    (tmp_path / "settings.toml").write_text("sead = 1\n")
    assert "sead" in run_tool(tool, "demo", "--config", tmp_path / "settings.toml", status=2).stderr


def test_a_flag_after_files_is_not_taken_for_one(run_tool, tool):
    if verb := {"rdt-recoc": "predict", "backtrack-parser": "parse"}.get(tool):
        assert "threads must be" in run_tool(tool, verb, "model", "a", "b", "--threads", 0, status=2).stderr
    assert "--thraeds" in run_tool(tool, verb or "info", "model", "--thraeds", 2, status=2).stderr
