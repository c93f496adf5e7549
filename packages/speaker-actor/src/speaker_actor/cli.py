"""The ``speaker-actor`` command."""

import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from rl_core import InputError
from rl_core.runtime.cli import FLAGS, Encoding, JsonFlag, make_app, print_results, run_app
from rl_core.runtime.output import check_output
from speaker_actor.generator import random_corpus, random_map
from speaker_actor.sail import SENTENCE_FILE, load_corpus, load_map
from speaker_actor.settings import Settings
from speaker_actor.world import Pose

app = make_app("speaker-actor", "Train and run an actor that follows route instructions.")
Sentences = Annotated[str, Parameter(help="The name of the file of sentences in the folder.")]


@app.command
def train(
    model: Literal["actor"],
    data_dir: Path,
    /,
    *,
    out: Path,
    test_map: str | None = None,
    settings: Annotated[Settings | None, FLAGS] = None,
    seed: int = 0,
    sentences: Sentences = SENTENCE_FILE,
    encoding: Encoding = None,
    as_json: JsonFlag = False,
) -> None:
    """Train a model on a folder of maps and sentences in SAIL's XML.

    Args:
        out: The model file to write.
        test_map: Leave this map's sentences out.
        seed: Covers the weights and every random choice.
    """
    check_output(out, data_dir / sentences, *data_dir.glob("map-*.xml"))
    corpus = load_corpus(data_dir, sentences, encoding)
    if test_map is not None:
        corpus, _ = corpus.split(test_map)
    from speaker_actor.training import train_actor

    start = time.process_time()
    actor = train_actor(corpus, seed=seed, **asdict(settings or Settings()))
    actor.save(out)
    print_results(actor.trained_on | {"training_cpu_seconds": time.process_time() - start}, as_json)


@app.command
def follow(
    model: Path,
    text: str,
    /,
    *,
    map_file: Annotated[Path | None, Parameter(name="--map")] = None,
    start: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    encoding: Encoding = None,
    as_json: JsonFlag = False,
) -> None:
    """Follow one sentence, and print the route.

    Args:
        map_file: A map in SAIL's XML; by default a generated one.
        start: X,Y,DEGREES (0° is towards smaller y, 90° larger x); by default the first place, at 0°.
    """
    world = random_map() if map_file is None else load_map(map_file, encoding)
    pose = (*next(iter(world.objects)), 0) if start is None else _parse_pose(start)
    from speaker_actor.actor import load

    actor = load(model)
    route = actor.follow(text, world, pose)
    if unknown := actor.unknown_words(text):
        print(f"unknown words: {', '.join(unknown)}", file=sys.stderr)
    print_results({"actions": [action.name for action in route.actions], "poses": route.poses}, as_json)


def _parse_pose(text: str) -> Pose:
    try:
        x, y, degrees = map(int, text.split(","))
    except ValueError as error:
        raise InputError(f"--start takes three whole numbers, X,Y,DEGREES, not {text!r}") from error
    return x, y, degrees


@app.command
def evaluate(
    model: Path,
    data_dir: Path,
    /,
    *,
    test_map: str | None = None,
    sentences: Sentences = SENTENCE_FILE,
    encoding: Encoding = None,
    as_json: JsonFlag = False,
) -> None:
    """Report sentence and paragraph accuracy.

    Args:
        test_map: The map to score; by default, all those that the model was not trained on.
    """
    corpus = load_corpus(data_dir, sentences, encoding)
    from speaker_actor import evaluation
    from speaker_actor.actor import load

    actor = load(model)
    held_out = corpus.without(actor.trained_on["maps"]) if test_map is None else corpus.split(test_map)[1]
    if not held_out.examples:
        raise InputError(
            "the model was trained on every map here; name one with --test-map to score it anyway"
        )
    print_results(evaluation.evaluate(actor, held_out), as_json)


@app.command
def demo(*, seed: int = 0, as_json: JsonFlag = False) -> None:
    """Train an actor on generated mazes and sentences, and score it on a maze that it has not seen."""
    from speaker_actor import evaluation
    from speaker_actor.training import train_actor

    corpus = random_corpus(seed=seed)
    training, test = corpus.split(corpus.maps[0])
    start = time.process_time()
    actor = train_actor(training, seed=seed, epochs=20)
    spent = {"training_cpu_seconds": time.process_time() - start}
    example = max(test.examples[:8], key=lambda example: len(example.path))
    route = actor.follow(example.text, example.world, example.path[0])
    shown = {
        "task": "generated mazes and sentences",
        "told": example.text,
        "did": [a.name for a in route.actions],
    }
    print_results(shown | evaluation.evaluate(actor, test) | spent, as_json)


def main() -> None:
    run_app(app)
