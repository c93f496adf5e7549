"""Trained models and their answers on SAIL's three folds, kept under build/ and reused."""

import os
import tomllib
from functools import cache
from pathlib import Path

import numpy as np

import speaker_actor as sa
from benchmarking import each, kept, timed
from speaker_actor.data.vocabulary import tokenize
from speaker_actor.evaluation import answers, scores
from speaker_actor.training import train as training

BUILD = Path(__file__).resolve().parents[3] / "build" / "speaker-actor"
FOLDS = ("grid", "jelly", "l")
# A seed takes a quarter of an hour, so the variable SEEDS can ask for fewer.
SEEDS = range(int(os.environ.get("SEEDS", 3)))
JUDGE_SEED = 100
ONE = {"actors": 1, "speakers": 0, "beam": 1}
SYNONYMS = tomllib.loads(Path(__file__).with_name("synonyms.toml").read_text())
NAMES = {word: thing for thing, words in SYNONYMS.items() for word in words}
CORPORA = {
    "all": lambda folder: sa.load_corpus(folder),
    "followed": lambda folder: sa.load_corpus(folder).followed(),
    "relative": lambda folder: sa.load_corpus(folder).with_relative_starts(),
    "mandarin": lambda folder: sa.load_corpus(folder, "SingleSentence_Mandarin.xml"),
}


@cache
def split(data, fold, corpus="all"):
    return CORPORA[corpus](data / "sail").split(fold)


def named_things(text):
    return {NAMES[word] for word in tokenize(text.replace(".", " ")) if word in NAMES}


def run_name(*parts, **settings):
    return "_".join([*map(str, parts), *(f"{key}-{value}" for key, value in sorted(settings.items()))])


def trained(data, fold, seed=0, kind="actor", corpus="all", synonyms=False, **changes):
    """Return a model's path and its CPU seconds. Joint training starts from the default actor."""
    path = BUILD / f"{run_name(kind, fold, seed, corpus, synonyms, **changes)}.safetensors"

    def train():
        init = trained(data, fold, seed)[0] if kind == "joint" else None
        options = {
            "seed": seed,
            "show_progress": False,
            "init": init,
            "synonyms": SYNONYMS if synonyms else None,
            **changes,
        }
        model, seconds = timed(training.train, kind, split(data, fold, corpus)[0], **options)
        model.save(path)
        return {"seconds": seconds}

    return path, kept(path.with_suffix(".json"), train)["seconds"]


def _result(path, work, decoding, compute):
    return kept(
        path.with_name(f"{path.stem}.{run_name(work, **decoding)}.json"),
        lambda: compute(sa.load(path).decoding(**decoding)),
    )


def following(data, seed=0, decoding=None, folds=FOLDS, **options):
    """Return an actor's pooled percentages."""

    def one(fold):
        (path, seconds), test = (
            trained(data, fold, seed, **options),
            split(data, fold, options.get("corpus", "all"))[1],
        )

        def compute(actor):
            right, arrived, confidences, understood = scores.successes(actor, test)
            return {"right": right, "arrived": arrived, "confidences": confidences, "understood": understood}

        named = [bool(named_things(example.text)) for example in test.examples]
        return _result(path, "following", decoding or {}, compute) | {"named": named, "seconds": [seconds]}

    runs = list(each(one, folds))
    right, arrived, named, seconds = (
        np.concatenate([run[key] for run in runs]) for key in ("right", "arrived", "named", "seconds")
    )
    confidences, understood = (
        np.concatenate([run[key] for run in runs]) for key in ("confidences", "understood")
    )
    return {
        **{
            key: 100 * value for key, value in scores.score_confidence(right, confidences, understood).items()
        },
        "sentences": 100 * right.mean(),
        "paragraphs": 100 * arrived.mean(),
        "landmarks": 100 * right[named].mean() if named.any() else np.nan,
        "seconds": seconds.mean(),
    }


def judge_for(data, fold):
    """Return the default's three actors, with a seed that no speaker has and no speaker of their own."""
    return sa.load(trained(data, fold, JUDGE_SEED, speakers=0)[0])


def describing(data, seed=0, decoding=None, folds=FOLDS, judged=True, **options):
    """Return the test examples, what a speaker says for each, and whether the judge follows each long one.

    No part of the judge is in the speaker.
    """

    def one(fold):
        examples = split(data, fold, options.get("corpus", "all"))[1].examples

        def compute(speaker):
            texts = answers.described(speaker, examples)
            if not judged:
                return {"texts": texts, "right": []}
            judge = judge_for(data, fold)
            long = [
                (example, text)
                for example, text in zip(examples, texts, strict=True)
                if scores.is_long(example)
            ]
            return {"texts": texts, "right": answers.followed(judge, *zip(*long, strict=True))}

        return _result(trained(data, fold, seed, **options)[0], "describing", decoding or {}, compute)

    runs = list(each(one, folds))
    examples = [e for fold in folds for e in split(data, fold, options.get("corpus", "all"))[1].examples]
    return examples, *([item for run in runs for item in run[key]] for key in ("texts", "right"))
