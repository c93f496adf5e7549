"""Training on all maps but one and scoring on that one, for each map and seed."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from rl_core import InputError
from rl_core.runtime.checkpoint import fingerprint
from rl_core.runtime.errors import StrPath
from rl_core.runtime.parallel.jobs import in_order
from rl_core.runtime.parallel.trainings import Training, run_trainings
from speaker_actor.data.corpus import Corpus
from speaker_actor.evaluation.scores import Report, evaluate
from speaker_actor.model import Model
from speaker_actor.settings import Kind
from speaker_actor.training.initial_model import Synonyms, choose_settings
from speaker_actor.training.train import train

# What each figure is a mean over, so that folds can be pooled.
_COUNTED_BY = {
    "sentence_accuracy": "sentences",
    "paragraph_accuracy": "paragraphs",
    "sentence_bleu": "sentences",
    "repeats_a_word": "sentences",
}


def cross_validate(
    corpus: Corpus,
    kind: Kind = "actor",
    seeds: Sequence[int] = (0,),
    *,
    models: StrPath | None = None,
    jobs: int = 1,
    ray: str | None = None,
    device: str = "cpu",
    synonyms: Synonyms | None = None,
    **changes: Any,
) -> Report:
    """Return each run's scores under ``runs``, and under ``pooled`` each seed's over all its test sentences.

    Args:
        models: A folder that gets each model, as ``MAP-SEED.safetensors``, and its scores. A run that is
            already there, with the same data and settings, is not repeated. Any other moves to ``earlier/``.
        jobs: How many processes share the runs.
        ray: The address of a Ray cluster to run on instead.
        changes: Fields of ``Settings``.
    """
    if len(corpus.maps) < 2:
        raise InputError("cross-validation needs sentences on at least two maps")
    settings = choose_settings(kind, corpus, None, changes)
    identity = [kind, asdict(settings), _fingerprint(corpus, synonyms)]
    learn = partial(train, kind, device=device, synonyms=synonyms, show_progress=jobs == 1, **changes)
    trainings = {}
    for seed in seeds:
        for name in corpus.maps:
            run = partial(_train_and_score, learn, corpus, name, seed)
            trainings[f"{_as_file_name(name)}-{seed}"] = Training(run, identity)
    runs = list(in_order(trainings, run_trainings(trainings, models, jobs, ray)))
    return {"runs": runs, "pooled": [_pooled(runs, seed) for seed in seeds]}


def _fingerprint(corpus: Corpus, synonyms: Synonyms | None) -> int:
    worlds = [world.contents() for world in corpus.worlds]
    examples = [
        [example.text, example.world.name, example.path, example.paragraph] for example in corpus.examples
    ]
    return fingerprint(worlds, examples, synonyms)


def _as_file_name(map_name: str) -> str:
    """Escape all but letters and digits, since a map's name must not choose a folder."""
    return "".join(character if character.isalnum() else f"_{ord(character):x}" for character in map_name)


def _train_and_score(
    learn: Callable[..., Model], corpus: Corpus, test_map: str, seed: int
) -> tuple[Model, Report]:
    training, test = corpus.split(test_map)
    started = time.process_time()
    model = learn(training, seed=seed)
    seconds = time.process_time() - started
    return model, {
        "test_map": test_map,
        "seed": seed,
        **evaluate(model, test),
        "training_cpu_seconds": seconds,
    }


def _pooled(runs: list[Report], seed: int) -> Report:
    """Return one seed's figures as means over the test sentences, or paragraphs, of all its folds."""
    folds = [run for run in runs if run["seed"] == seed]
    pooled: Report = {"seed": seed}
    for figure, count in _COUNTED_BY.items():
        if figure in folds[0]:
            total = sum(fold[figure] * fold[count] for fold in folds)
            pooled[figure] = total / sum(fold[count] for fold in folds)
    return pooled
