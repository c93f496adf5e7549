"""Models of format 1 keep their answers, and a damaged model gets a clear error.

The files in format-1 were written by release 0.1.0, and are never remade.
"""

import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open

import backtrack_parser
import bhnn
import rdt_recoc
import rl_core
import speaker_actor
from rl_core import InputError

FOLDER = Path(__file__).parent / "format-1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
PACKAGES = {"rl-core": rl_core, "bhnn": bhnn, "rdt-recoc": rdt_recoc, "speaker-actor": speaker_actor}
# Kinds that format 1 did not have, with their labels.
NEW_TREES = {
    "means": (rdt_recoc.RDTClassifier(method="nodewise", leaf_size=2, budget=9), [0, 1, 2]),
    "multilabel": (rdt_recoc.RDTMultiLabelClassifier(leaf_size=2), [[0], [1, 2], [2]]),
}
ABSURD = [10**12, 4000, -1, 0.5, "x", None, [], [10**9, 10**9], {"a": 1}, True]


def answers(name, model):
    inputs = EXPECTED[name]["inputs"] if name in EXPECTED else None
    if name in NEW_TREES:
        return model.predict_top_k(np.eye(3), 2).tolist()
    if name == "parser":
        return [sentence.to_conllu(confidence=True) for sentence in model.parse("The old man. Don't go.")]
    if name == "actor":
        return [
            list(map(list, model.follow(text, speaker_actor.random_map(0), (2, 2, 90)).poses))
            for text in inputs
        ]
    if name == "bhnn":
        model.reset()
        return [[model.act(lambda seen=seen: seen), model.looks] for seen in inputs]
    if name == "images":
        return [float(model.predict(np.full((16, 16), level, np.uint8))[0]) for level in inputs]
    if EXPECTED[name]["package"] == "rl-core":
        return [model.predict(seen, episode_start=not step) for step, seen in enumerate(inputs)]
    return model.predict(inputs).tolist()


def load(name, path=None):
    if name in NEW_TREES:
        return rdt_recoc.load(path)
    package = backtrack_parser if name == "parser" else PACKAGES[EXPECTED[name]["package"]]
    return package.load(path or FOLDER / f"{name}.safetensors")


@pytest.mark.parametrize("name", EXPECTED)
def test_a_model_of_format_1_keeps_its_answers_when_saved_again_pickled_and_shared(name, tmp_path):
    outputs = EXPECTED[name]["outputs"]
    expected = pytest.approx(outputs, abs=1e-4) if isinstance(outputs[0], float) else outputs
    model = load(name)
    assert answers(name, model) == expected
    model.save(tmp_path / "again")
    sent = pickle.loads(pickle.dumps(load(name, tmp_path / "again")))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: answers(name, sent), range(8))) == [expected] * 8


@pytest.fixture(scope="module")
def files(samples, tmp_path_factory):
    path = tmp_path_factory.mktemp("parser") / "parser"
    backtrack_parser.train(
        samples / "trees.conllu", None, backtrack_parser.Settings(epochs=1, hidden=4, embedding=4)
    ).save(path)
    made = {"parser": path}
    for name, (model, y) in NEW_TREES.items():
        made[name] = path.with_name(name)
        model.fit(np.eye(3), y).save(made[name])
    return {name: FOLDER / f"{name}.safetensors" for name in EXPECTED} | made


def test_a_parser_can_be_sent_to_another_process(files):
    parser = load("parser", files["parser"])
    assert answers("parser", pickle.loads(pickle.dumps(parser))) == answers("parser", parser)


def places(value, path=()):
    """Yield the path to each part of the metadata, and to the first of each list."""
    children = (
        value.items() if isinstance(value, dict) else enumerate(value[:1]) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield (*path, key)
        yield from places(child, (*path, key))


@pytest.mark.parametrize(
    "name",
    ["ppo", "images", "tabular", "bhnn", "rdt", "rdt-regressor", "recoc", "actor", "parser", *NEW_TREES],
)
def test_any_damage_is_refused_or_harmless(files, damage_model, tmp_path, name):
    with safe_open(files[name], "numpy") as file:
        metadata, arrays, draw = json.loads(file.metadata()["model"]), list(file.keys()), random.Random(name)
    changes = [
        lambda _, stored, path=path, value=value: reduce(getitem, path[:-1], stored).__setitem__(
            path[-1], value
        )
        for path in places(metadata)
        for value in [ABSURD[0], *draw.sample(ABSURD[1:], 2)]
    ]
    breaks = (
        lambda a: a.ravel()[1:],
        lambda a: a.astype(np.int8),
        lambda a: np.full(a.shape, 30_000).astype(a.dtype),
        np.negative,
    )
    changes += [
        lambda own, _, key=key, broken=broken: own.update({key: np.asarray(broken(own[key]))})
        for key in draw.sample(arrays, min(len(arrays), 12))
        for broken in breaks
    ]
    used = 0
    for change in changes:
        with suppress(InputError), np.errstate(all="ignore"):
            model = load(name, damage_model(files[name], tmp_path / "damaged", change))
            used += 1
            try:
                answers(name, model)
            except ValueError as error:
                # scikit-learn's own words for rows that do not fit the model.
                if not isinstance(error, InputError) and "features" not in str(error):
                    raise
    assert 0 < used < len(changes)


@pytest.mark.parametrize("name", ["ppo", "bhnn", "rdt", "actor", "parser"])
def test_a_cut_newer_or_oversized_model_is_named(files, damage_model, tmp_path, name):
    content = files[name].read_bytes()
    for length in (0, 7, 100, len(content) - 1):
        (tmp_path / "cut").write_bytes(content[:length])
        with pytest.raises(InputError, match="cut short"):
            load(name, tmp_path / "cut")
    with pytest.raises(InputError, match="newer model format 99"):
        load(
            name,
            damage_model(files[name], tmp_path / "new", lambda _, stored: stored.update(format_version=99)),
        )
    if name in ("ppo", "bhnn", "actor"):
        with pytest.raises(
            InputError, match=r"larger network than its arrays hold|not float32 \(3072, 1024\)"
        ):
            load(
                name,
                damage_model(
                    files[name], tmp_path / "big", lambda _, stored: stored["settings"].update(hidden=1024)
                ),
            )
