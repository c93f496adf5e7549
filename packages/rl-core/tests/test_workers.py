import multiprocessing
import os
import select
import subprocess
import sys

import pytest

from rl_core import A3C, WorkerError
from rl_core.workers import run_workers


def living_workers():
    # joblib keeps its pool alive after other tests, for reuse.
    return [child for child in multiprocessing.active_children() if not child.name.startswith("Loky")]


def test_a3c_workers_train_the_shared_weights(quiz, tmp_path):
    def grade(coin, action):
        (tmp_path / str(os.getpid())).touch()
        return action == coin

    agent = A3C(quiz(grade=grade), workers=2, copies=8, learning_rate=0.003, anneal=False)
    agent.learn(10**8, lambda progress: progress.updates < 60 or len(list(tmp_path.iterdir())) < 2)
    assert not (tmp_path / str(os.getpid())).exists()
    assert len(list(tmp_path.iterdir())) == 2
    assert [agent.predict(coin) for coin in (0, 1)] == [0, 1]
    assert not living_workers()


def test_a_dead_worker_is_an_error(quiz):
    with pytest.raises(WorkerError, match="died with exit code 7"):
        A3C(quiz(grade=lambda coin, action: os._exit(7)), workers=1).learn(10**8)
    assert not living_workers()


def test_a_workers_exception_reaches_the_parent():
    def work():
        yield "first"
        raise KeyError("the cause")

    results = run_workers(work, [()])
    assert next(results) == "first"
    with pytest.raises(WorkerError, match="KeyError: 'the cause'"):
        next(results)


PARENT = """
import time
from rl_core.workers import run_workers

def work():
    print("working", flush=True)
    yield time.sleep(300)

next(run_workers(work, [()]))
"""


def test_a_busy_worker_ends_when_its_parent_is_killed():
    with subprocess.Popen([sys.executable, "-c", PARENT], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline().strip() == b"working"
        parent.kill()
        # The worker holds the same stdout, which therefore closes only when it has gone.
        assert select.select([parent.stdout], [], [], 60)[0]
        assert parent.stdout.read() == b""
