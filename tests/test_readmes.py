"""Each README's examples, as written, among the files and names that it says the reader has."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGES = Path(__file__).parent.parent / "packages"
ENVIRONMENT = """import gymnasium
make_env = lambda: gymnasium.make_vec("CartPole-v1", 128, max_episode_steps=200)
observation = [0.0, 0.1, 0.05, 0.0]
read_sensor = lambda: observation"""
# What the reader brings, and what the examples must have done.
EXAMPLES = {
    "rl-core": (ENVIRONMENT, "assert action == 1 and agent.steps >= 100_000"),
    "bhnn": (ENVIRONMENT, "assert action in (0, 1) and agent.looks == 1"),
    "rdt-recoc": (
        "from sklearn.datasets import load_digits\nX, y = load_digits(return_X_y=True)",
        "assert tree.score(X, y) > 0.95 and codes.shape == (len(X), 16)",
    ),
    "speaker-actor": (
        "",
        "assert route.poses == [(0, 0, 0), (0, 0, 90), (1, 0, 90)]\n"
        "assert model.follow(model.describe(route.poses, world), world, (0, 0, 0)) == route",
    ),
    "backtrack-parser": ("", "assert sentence.heads.count(0) == 1"),
}


@pytest.mark.release
@pytest.mark.parametrize("package", EXAMPLES)
def test_the_examples_run(package, samples, tmp_path):
    blocks = dict(
        re.findall(r"```(\w+)\n(.*?)```", (PACKAGES / package / "README.md").read_text("utf-8"), re.S)
    )
    for name in ("train", "dev", "test", "new", "more"):
        shutil.copy(samples / "table.csv", tmp_path / f"{name}.csv")
        shutil.copy(samples / "trees.conllu", tmp_path / f"{name}.conllu")
    (tmp_path / "tagged.csv").write_text('text,tags\nit purrs,"cat, pet"\nit barks,"dog, pet"\n')
    (tmp_path / "notes.txt").write_text("It rains.")
    (tmp_path / "routes.jsonl").write_text(blocks.get("json", ""))
    # test_release.py covers the installation.
    install, *commands = blocks["sh"].splitlines()
    assert {"./packages/rl-core", f"./packages/{package}"} <= set(install.split())
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.check_call(["sh", "-ec", "\n".join(commands)], cwd=tmp_path, env=os.environ | {"PATH": path})
    given, check = EXAMPLES[package]
    subprocess.check_call([sys.executable, "-c", f"{given}\n{blocks['python']}\n{check}"], cwd=tmp_path)
