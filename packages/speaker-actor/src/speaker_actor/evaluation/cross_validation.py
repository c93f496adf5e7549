"""Training on all maps but one and scoring on that one, for each map and seed."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from rl_core import InputError
from rl_core.runtime.checkpoint import fingerprint
from rl_core.runtime.errors import StrPath
from rl_core.runtime.parallel.jobs import in_order
from rl_core.runtime.parallel.trainings import Training, run_trainings
from speaker_actor.data.corpus import Corpus
from speaker_actor.evaluation.scores import evaluate
from speaker_actor.model import Model
from speaker_actor.training.initial_model import Synonyms, choose_settings
from speaker_actor.training.train import train

# What each figure is a mean over, so that folds can be pooled.
_COUNTED_BY = {
    "sentence_accuracy": "sentences",
    "paragraph_accuracy": "paragraphs",
    "sentence_bleu": "sentences",
    "lenient_sentence_bleu": "sentences",
    "repeats_a_word": "sentences",
}


def cross_validate(
    corpus: Corpus,
    kind: str = "actor",
    seeds: Sequence[int] = (0,),
    *,
    models: StrPath | None = None,
    jobs: int = 1,
    ray: str | None = None,
    device: str = "cpu",
    synonyms: Synonyms | None = None,
    **changes: Any,
) -> dict[str, Any]:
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
    settings = asdict(choose_settings(kind, None, changes))
    worlds = [
        [w.name, list(w.objects.items()), [[*sorted(ends), *hall] for ends, hall in w.halls.items()]]
        for w in corpus.worlds
    ]
    data = fingerprint(
        worlds, [[e.text, e.world.name, e.path, e.paragraph] for e in corpus.examples], synonyms
    )
    options = {"device": device, "synonyms": synonyms, "show_progress": jobs == 1, **changes}
    runs = {
        # A map's name may be anything, and must not choose a folder.
        f"{''.join(c if c.isalnum() else f'_{ord(c):x}' for c in name)}-{seed}": Training(
            partial(_run, kind, corpus, name, seed, options), [kind, settings, data]
        )
        for seed in seeds
        for name in corpus.maps
    }
    results = list(in_order(runs, run_trainings(runs, models, jobs, ray)))
    return {
        "runs": results,
        "pooled": [_pooled([run for run in results if run["seed"] == seed]) for seed in seeds],
    }


def _run(
    kind: str, corpus: Corpus, test_map: str, seed: int, options: dict[str, Any]
) -> tuple[Model, dict[str, Any]]:
    (training, test), start = corpus.split(test_map), time.process_time()
    model = train(kind, training, seed=seed, **options)
    spent = {"training_cpu_seconds": time.process_time() - start}
    return model, {"test_map": test_map, "seed": seed, **evaluate(model, test), **spent}


def _pooled(runs: list[dict[str, Any]]) -> dict[str, Any]:
    return {"seed": runs[0]["seed"]} | {
        name: sum(run[name] * run[count] for run in runs) / sum(run[count] for run in runs)
        for name, count in _COUNTED_BY.items()
        if name in runs[0]
    }
