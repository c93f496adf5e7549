"""Several processes: joblib, a real Ray cluster on loopback, and two ranks under torchrun."""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
from functools import partial
from operator import itemgetter
from pathlib import Path

import pytest

from rl_core import InputError
from rl_core.runtime.parallel.jobs import JobsFailed, in_order, run_jobs
from rl_core.runtime.parallel.threads import map_in_order
from rl_core.runtime.parallel.trainings import Training, run_trainings

BIN = Path(sys.executable).parent
SWEEP = (
    "sweep bhnn/Rooms-v0 --budgets 0.3 0.6 --agents bhnn periodic --steps 25000 --max-episode-steps 20 --json"
)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Number(int):
    def save(self, path):
        path.write_text(str(self))


def training(text, identity=None):
    return Training(lambda: (Number(text), int(text)), {"text": identity or text})


def test_finished_jobs_are_kept_and_a_failure_loses_no_other(tmp_path):
    jobs = {"a": training("1"), "b": training("two"), "c": training("3")}
    results = []
    with pytest.raises(JobsFailed, match=r"(?s)1 of 3 runs failed\nb: .*'two'"):
        results.extend(in_order(jobs, run_trainings(jobs, tmp_path)))
    assert results == [1, 3]
    again = {"a": training("not run again", "1"), "b": training("2")}
    assert dict(run_trainings(again, tmp_path)) == {"a": 1, "b": 2}


def test_no_training_replaces_another(tmp_path):
    for text in "123":
        list(run_trainings({"a": training(text)}, tmp_path))
    with pytest.raises(InputError, match="was trained on 3; choose another folder for 4"):
        list(run_trainings({"b": training("4"), "a": training("4")}, tmp_path, subject=itemgetter("text")))
    assert {path.stem: path.read_text() for path in tmp_path.rglob("*.safetensors")} == {
        "a": "3",
        "a.1": "1",
        "a.2": "2",
    }


def test_a_job_that_kills_its_process_is_the_only_one_lost():
    jobs, results = {"a": os.getpid, "b": partial(os._exit, 1), "c": os.getpid}, {}
    with pytest.raises(JobsFailed, match="1 of 3 runs failed\nb: its process died"):
        results.update(run_jobs(jobs, workers=2))
    assert results.keys() == {"a", "c"}
    assert os.getpid() not in results.values()


def test_threads_keep_order_and_read_little_ahead():
    taken = []

    def items():
        yield from (taken.append(number) or number for number in range(50))
        raise ValueError("a bad line")

    results = map_in_order(lambda number: -number, items(), 3)
    assert [(next(results), len(taken) <= number + 4) for number in range(50)] == [
        (-n, True) for n in range(50)
    ]
    with pytest.raises(ValueError, match="a bad line"):
        next(results)


@pytest.fixture(scope="module")
def cluster():
    """A head with no CPU of its own, and one worker node."""
    pytest.importorskip("ray")
    from ray.cluster_utils import Cluster

    with pytest.MonkeyPatch.context() as patch:
        # Without multi-node mode, Ray neither looks for this machine's address nor listens on it.
        for name in ("RAY_USAGE_STATS_ENABLED", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"):
            patch.setenv(name, "0")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
        node = {"node_ip_address": "127.0.0.1", "object_store_memory": 100 * 2**20}
        nodes = Cluster(
            initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False, **node}
        )
        try:
            nodes.add_node(num_cpus=2, **node)
            yield nodes.address
        finally:
            nodes.shutdown()


@pytest.mark.release
def test_a_sweep_survives_the_death_of_a_ray_worker(cluster, run_tool, tmp_path, monkeypatch):
    (tmp_path / "mortal.py").write_text(
        "import os, pathlib, sys, gymnasium, bhnn\n"
        "from bhnn.grids.rooms import RoomsVectorEnv\n"
        "class Mortal(RoomsVectorEnv):\n"
        "    def step(self, actions):\n"
        f"        if not (note := pathlib.Path({str(tmp_path / 'victim')!r})).exists():\n"
        "            note.write_text(str(os.getpid()))\n"
        f"            os.kill(os.getpid(), {int(signal.SIGKILL)})\n"
        "        return super().step(actions)\n"
        "gymnasium.register('Mortal-v0', vector_entry_point=Mortal)\n"
    )
    monkeypatch.chdir(tmp_path)
    command = SWEEP.replace("bhnn/Rooms-v0", "mortal:Mortal-v0").split()
    on_ray = run_tool("bhnn", *command, "--ray", cluster, "--models", tmp_path / "models").stdout
    assert (tmp_path / "victim").exists()
    assert json.loads(on_ray) == json.loads(run_tool("bhnn", *command, "--jobs", 2).stdout)
    assert len(json.loads(on_ray)["runs"]) == len(list(tmp_path.glob("models/*.safetensors"))) == 4


@pytest.mark.release
def test_files_are_shared_out_with_the_same_output(cluster, run_tool, trainings, samples, tmp_path):
    run_tool(*trainings["rdt"], "--out", tmp_path / "tree")
    uses = (
        (["backtrack-parser", "parse", "en"], "It rains. We don't mind.\n" * 3000, ".conllu"),
        (["rdt-recoc", "predict", tmp_path / "tree"], (samples / "table.csv").read_text(), ".txt"),
    )
    for command, content, suffix in uses:
        files, out = [tmp_path / name for name in ("a", "b")], tmp_path / command[0]
        for file, text in zip(files, (content, content[: content.index("\n", 300) + 1]), strict=True):
            file.write_text(text)
        run_tool(*command, *files, "--out", out, "--ray", cluster, "--threads", 2)
        outputs = [out / f"{file.name}{suffix}" for file in files]
        assert [output.read_text() for output in outputs] == [
            run_tool(*command, file).stdout for file in files
        ]
        written = outputs[0].stat().st_mtime_ns
        outputs[1].unlink()
        run_tool(*command, *files, "--out", out)
        assert (outputs[0].stat().st_mtime_ns, outputs[1].exists()) == (written, True)


def torchrun(*arguments):
    launch = [
        BIN / "torchrun",
        "--nproc-per-node",
        2,
        "--master-addr",
        "127.0.0.1",
        "--master-port",
        free_port(),
    ]
    done = subprocess.run(
        list(map(str, [*launch, *arguments])),
        capture_output=True,
        text=True,
        timeout=280,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.release
def test_two_ranks_give_the_update_of_one_on_the_joined_batch(samples):
    assert torchrun(Path(__file__).with_name("two_ranks.py"), samples / "trees.conllu").count("agrees") == 2


@pytest.mark.release
@pytest.mark.parametrize("kind", ["bhnn", "recoc", "parser"])
def test_only_the_first_rank_writes(trainings, tmp_path, kind):
    tool, *arguments = trainings[kind]
    output = torchrun("--no-python", BIN / tool, *arguments, "--out", tmp_path / "model", "--json")
    assert (len(output.splitlines()), [path.name for path in tmp_path.iterdir()]) == (1, ["model"])
