"""The GPU table of docs/clusters.md: each training on one CPU thread, and with ``device="cuda"``."""

import math
import time
from functools import partial

import torch

import backtrack_parser
import bhnn
import rdt_recoc
import rl_core
import speaker_actor
from benchmarking import print_table, run_sections
from rdt_recoc.io.reading import read_training


def codes(data):
    rows = read_training(rdt_recoc.Source(data / "classification/aloi/train.svm.bz2")).rows
    held_out = len(rows.labels) // 10

    def train(device, share):
        model = rdt_recoc.RECOCClassifier(
            n_bits=200, epochs=max(1, round(10 * share)), random_state=0, device=device
        )
        kept = torch.randperm(len(rows.labels), generator=torch.Generator().manual_seed(0)).numpy()
        test, kept = kept[:held_out], kept[held_out:][: round(share * len(kept))]
        model.fit(rows.table.numbers[kept], rows.labels[kept])
        return f"{100 * model.score(rows.table.numbers[test], rows.labels[test]):.1f}%"

    return train


def parser(data):
    sentences = list(backtrack_parser.read_conllu(data / "ud/fr_sequoia/train.conllu.xz"))

    def train(device, share):
        given, settings = sentences[: round(share * len(sentences))], backtrack_parser.Settings(epochs=3)
        scores = backtrack_parser.train(given, None, settings, device=device).info["dev_scores"]
        return f"LAS {scores['las']:.1f}"

    return train


def actor(data):
    training, test = speaker_actor.load_corpus(data / "sail").split("jelly")

    def train(device, share):
        settings = {"actors": 1, "speakers": 0, "beam": 1, "epochs": max(1, round(10 * share))}
        model = speaker_actor.train_actor(training, device=device, **settings)
        return f"{100 * speaker_actor.evaluate(model, test)['sentence_accuracy']:.1f}%"

    return train


def agent(make, steps, device, share):
    returns = []
    make().learn(share * steps, lambda progress: returns.append(progress.mean_return), device=device)
    return "none yet" if math.isnan(returns[-1]) else f"return {returns[-1]:.0f}"


def gpu(data):
    works = {
        "bhnn on Pong's images, 10,000 steps": partial(
            agent, lambda: bhnn.BHNN("ALE/Pong-v5", cost=0), 10_000
        ),
        "RECOC on ALOI, 200 bits, 10 epochs": codes(data),
        "The parser on Sequoia, 3 epochs": parser(data),
        "One actor on SAIL, 10 epochs": actor(data),
        "PPO on CartPole, 50,000 steps": partial(agent, lambda: rl_core.PPO("CartPole-v1"), 50_000),
    }

    def row(name, train):
        times, scores = [], []
        for device in ("cpu", "cuda"):
            train(device, 0.05)
            start = time.monotonic()
            scores.append(train(device, 1))
            times.append(time.monotonic() - start)
        return (
            name,
            *(f"{seconds:.1f}" for seconds in times),
            f"{times[0] / times[1]:.2f}",
            " / ".join(scores),
        )

    print(torch.cuda.get_device_name(), "with torch", torch.__version__, end="\n\n")
    header = ["Training", "CPU, wall s", "GPU, wall s", "Gain", "Score, CPU / GPU"]
    print_table(header, (row(*work) for work in works.items()))


if __name__ == "__main__":
    run_sections(gpu)
