"""The table of docs/clusters.md: what a second thread, process or rank gains. Run it on an idle machine."""

import os
import secrets
import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import backtrack_parser
import rdt_recoc
from benchmarking import measure, print_table, run_sections, spread
from rdt_recoc.io.reading import read_training
from rl_core.runtime.files.text import read_lines

HEADER = ["Work", "One, wall s", "Two, wall s", "Gain"]
SWEEP = "bhnn sweep CartPole-v1 --max-episode-steps 200 --budgets 0.1 0.2 --steps 2000000 --jobs"


def wall(work):
    start = time.monotonic()
    work()
    return time.monotonic() - start


def compared(name, work, rounds):
    """Return a row for ``work(1)`` against ``work(2)``, taken in turn."""
    pairs = [[wall(partial(work, count)) for count in (1, 2)] for _ in range(rounds)]
    return name, *(spread(side, 2) for side in zip(*pairs, strict=True)), spread((a / b for a, b in pairs), 2)


def english(data, copies):
    """Return the text of EWT's training split, 204,577 words, several times over."""
    lines = read_lines(data / "ud/en_ewt/train.conllu.xz")
    return copies * "".join(line[9:] + "\n" for line in lines if line.startswith("# text = "))


def letters(data):
    train = next((data / "classification/letter").glob("train*"))
    return rdt_recoc.fit_file(rdt_recoc.RDTClassifier(random_state=0), train), train


def threads(data):
    parser, (tree, table) = backtrack_parser.load("en"), letters(data)
    sentences = [
        sentence.words for sentence in backtrack_parser.read_conllu(data / "ud/en_ewt/train.conllu.xz")
    ]
    rows = read_training(rdt_recoc.Source(table)).rows.table.numbers.repeat(300, axis=0)
    parser.parse(sentences[:9]), tree.predict(rows[:9])
    with tempfile.TemporaryDirectory() as folder:
        (text := Path(folder) / "text.txt").write_text(english(data, 5), "utf-8")
        command = ["backtrack-parser", "parse", "en", text, "--out", Path(folder) / "out", "--threads"]
        works = (
            ("Parsing 204,577 words in batch", lambda count: parser.parse(sentences, threads=count), 3),
            (f"A tree on {len(rows):,} rows", lambda count: tree.set_params(n_jobs=count).predict(rows), 3),
            ("Text file to CoNLL-U file, a million words", lambda count: measure(*command, count), 2),
        )
        print_table(HEADER, (compared(*work) for work in works))


def processes(data):
    with tempfile.TemporaryDirectory() as folder:
        train = [
            "train",
            data / "ud/fr_sequoia/train.conllu.xz",
            "--epochs",
            3,
            "--out",
            Path(folder) / "model",
        ]
        launch = [
            "--master-addr",
            "127.0.0.1",
            "--no-python",
            Path(sys.executable).parent / "backtrack-parser",
        ]
        works = (
            ("A sweep of two runs, by `--jobs`", lambda count: measure(*SWEEP.split(), count), 1),
            (
                "Three epochs on Sequoia, by `torchrun`",
                lambda count: measure("torchrun", "--nproc-per-node", count, *launch, *train),
                1,
            ),
        )
        print_table(HEADER, (compared(*work) for work in works))


def overheads(_):
    """Files of one sentence, so that nothing but the overhead is left."""
    from ray.cluster_utils import Cluster

    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex()
    node = {"num_cpus": 2, "include_dashboard": False, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(initialize_head=True, head_node_args=node)
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder) / f"{number}.txt" for number in range(42)]
        for file in files:
            file.write_text("It rains.")

        def row(name, *flags):
            times = []
            for count in (2, 42):
                shutil.rmtree(out := Path(folder) / "out", ignore_errors=True)
                times.append(
                    measure("backtrack-parser", "parse", "en", *files[:count], "--out", out, *flags).wall
                )
            return name, f"{times[0]:.1f}", f"{(times[1] - times[0]) / 20:.2f}"

        try:
            rows = [row("`--jobs 2`", "--jobs", 2), row("`--ray`, two cores", "--ray", cluster.address)]
        finally:
            cluster.shutdown()
    print_table(["Parsing by", "Start, wall s", "Each file, core s"], rows)


def growth(data):
    tree, table = letters(data)
    header, *rows = read_lines(table)
    with tempfile.TemporaryDirectory() as folder:
        model, file = Path(folder) / "tree", Path(folder) / "input"
        tree.save(model)

        def row(name, command, content):
            used = []
            for copies in (1, 10):
                file.write_text(content(copies), "utf-8")
                used.append(measure(*command, file, "--out", Path(folder) / "out"))
            return name, *(f"{one.cpu:.1f} s, {one.megabytes:.0f} MB" for one in used)

        parse, text = ["backtrack-parser", "parse", "en"], english(data, 1)
        works = (
            ("parse, 100,000 words", parse, lambda copies: text[: len(text) // 2] * copies),
            (
                "parse, one sentence of 1,000 words",
                [*parse, "--input", "words"],
                lambda copies: " ".join(text.split()[: 1000 * copies]),
            ),
            (
                f"predict, {5 * len(rows):,} rows",
                ["rdt-recoc", "predict", model],
                lambda copies: "".join([header, *rows * 5 * copies]),
            ),
        )
        print_table(
            ["Command", "CPU time and peak memory", "Ten times the input"], (row(*work) for work in works)
        )


if __name__ == "__main__":
    run_sections(threads, processes, overheads, growth)
