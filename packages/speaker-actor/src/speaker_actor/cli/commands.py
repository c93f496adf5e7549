"""The verbs of the ``speaker-actor`` command. Each imports what it needs, so that help is instant."""

import json
import sys
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from rl_core import InputError
from rl_core.runtime.cli import (
    FLAGS,
    Device,
    Jobs,
    JsonFlag,
    OutputFile,
    Ray,
    Resume,
    claim_files,
    make_app,
    print_results,
    run_app,
)
from rl_core.runtime.files.output import save_picture
from rl_core.runtime.training import train_to
from speaker_actor.cli.flags import (
    CorpusFlags,
    DecodingFlags,
    RequestFlags,
    check_utf8,
    model_file,
)
from speaker_actor.data import downloading
from speaker_actor.settings import Kind, Settings
from speaker_actor.worlds.routes import arrivals

if TYPE_CHECKING:
    from speaker_actor.evaluation.scores import Report
    from speaker_actor.model import Model

app = make_app("speaker-actor", "Follow route instructions, and give them.")
Data = Annotated[Path, Parameter(help="A folder in SAIL's XML, a folder of streets, or a JSON Lines file.")]
ModelName = Annotated[
    Path, Parameter(help="A model file, or an included one: sail for grids, town for streets.")
]
SynonymFile = Annotated[Path | None, Parameter(help='A TOML file of lines like sofa = ["couch", "bench"].')]
Reading = Annotated[CorpusFlags, FLAGS]
Decoding = Annotated[DecodingFlags, FLAGS]
Request = Annotated[RequestFlags, FLAGS]
_DEFAULT_READING = CorpusFlags()
_DEFAULT_DECODING = DecodingFlags()
_DEFAULT_REQUEST = RequestFlags()


@app.command
def train(
    model: Kind,
    data: Data,
    /,
    *,
    out: OutputFile,
    test_map: str | None = None,
    init: Path | None = None,
    synonyms: SynonymFile = None,
    settings: Annotated[Settings | None, FLAGS] = None,
    seed: int = 0,
    resume: Resume = False,
    device: Device = "cpu",
    reading: Reading = _DEFAULT_READING,
    as_json: JsonFlag = False,
) -> None:
    """Train an actor, a speaker, or a speaker that is then rewarded for being followed (joint).

    Args:
        out: The model file to write.
        test_map: Leave this map's sentences out.
        init: A model to fine-tune, or sail or town. It gains the data's words and things.
        seed: Covers the weights and every random choice.
    """
    started = time.process_time()

    def learn(checkpoint: Path) -> "Model":
        corpus = reading.load_corpus(data)
        names = reading.load_synonyms(synonyms)
        if test_map is not None:
            corpus, _ = corpus.split(test_map)
        from speaker_actor.training.train import train

        return train(
            model,
            corpus,
            seed=seed,
            init=init,
            synonyms=names,
            checkpoint=checkpoint,
            resume=resume,
            device=device,
            **asdict(settings or Settings()),
        )

    trained = train_to(out, [*reading.files(data), model_file(init), synonyms], learn)
    if trained is not None:
        print_results({**trained.trained_on, "training_cpu_seconds": time.process_time() - started}, as_json)


@app.command
def follow(
    model: ModelName,
    text: str | None = None,
    /,
    *,
    attention: OutputFile | None = None,
    request: Request = _DEFAULT_REQUEST,
    decoding: Decoding = _DEFAULT_DECODING,
    as_json: JsonFlag = False,
) -> None:
    """Follow a sentence or a paragraph, and print the route.

    Args:
        attention: Draw the words attended to at each action, as PNG, SVG or PDF.
    """
    if (text is None) == (request.file is None):
        raise InputError("give either a text or --file")
    if text is not None:
        check_utf8(text)
    request.claim(model, attention)
    actor, world = request.load(model, decoding)
    if text is None:
        request.answer_file(actor, "follow", world)
        return
    from speaker_actor.cli.answering import followed_as_json

    start = request.start_in(world)
    answer = actor.follow(text, world, start)
    if not answer.understood:
        print(f"not understood: {answer.reason}", file=sys.stderr)
    elif answer.unknown_words:
        print(f"unknown words: {', '.join(answer.unknown_words)}", file=sys.stderr)
    print_results(followed_as_json(world, answer), as_json)
    request.write_route(world, answer, text, answer.landmarks)
    if attention:
        from speaker_actor.pictures import plot_attention

        save_picture(plot_attention(actor, text, world, start), attention)


@app.command
def describe(
    model: ModelName,
    /,
    *,
    goal: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    request: Request = _DEFAULT_REQUEST,
    decoding: Decoding = _DEFAULT_DECODING,
    as_json: JsonFlag = False,
) -> None:
    """Print an instruction for the shortest route to a goal.

    Args:
        goal: On a grid X,Y or X,Y,DEGREES; in streets LAT,LON or a node.
    """
    if (goal is None) == (request.file is None):
        raise InputError("give either --goal or --file")
    request.claim(model)
    speaker, world = request.load(model, decoding)
    if goal is None:
        request.answer_file(speaker, "describe", world)
        return
    from speaker_actor.cli.answering import description_as_json, route_as_json

    route = request.route_to(goal, world)
    text = speaker.describe(route.poses, world, world.layout.name == "streets" and request.heading is None)
    if not text.understood:
        print(f"not understood: {text.reason}; --min-confidence 0 gives the best attempt", file=sys.stderr)
    if as_json:
        print(json.dumps(description_as_json(text) | route_as_json(world, route), ensure_ascii=False))
    else:
        print(text)
    request.write_route(world, route, text, text.landmarks)


@app.command
def evaluate(
    model: ModelName,
    data: Data,
    /,
    *,
    test_map: str | None = None,
    judge: Path | None = None,
    reading: Reading = _DEFAULT_READING,
    decoding: Decoding = _DEFAULT_DECODING,
    as_json: JsonFlag = False,
) -> None:
    """Report the accuracy and confidence of a model's actors, and its speakers' BLEU.

    Args:
        test_map: The map to score; by default, all those that the model was not trained on.
        judge: Another model. Report how often it follows this one's descriptions.
    """
    claim_files(reads=[*reading.files(data), model_file(model), model_file(judge)])
    from speaker_actor.data.files import is_street_folder

    # Streets are one map, whose directions are split by file.
    is_split = is_street_folder(data)
    if is_split:
        reading = replace(reading, sentences=reading.sentences or "test")
    corpus = reading.load_corpus(data)
    trained = decoding.load(model)
    from speaker_actor.evaluation import scores

    if test_map is None:
        held_out = corpus if is_split else corpus.without(trained.trained_on["maps"])
    else:
        _, held_out = corpus.split(test_map)
    if not held_out.examples:
        raise InputError(
            "the model was trained on every map here; name one with --test-map to score it anyway"
        )
    judging_actor = None if judge is None else _DEFAULT_DECODING.load(judge)
    print_results(scores.evaluate(trained, held_out, judging_actor) | reading.caveat, as_json)


@app.command
def cross_validate(
    model: Kind,
    data: Data,
    /,
    *,
    seeds: Annotated[tuple[int, ...], Parameter(consume_multiple=True)] = (0,),
    models: Path | None = None,
    synonyms: SynonymFile = None,
    settings: Annotated[Settings | None, FLAGS] = None,
    jobs: Jobs = 1,
    ray: Ray = None,
    device: Device = "cpu",
    reading: Reading = _DEFAULT_READING,
    as_json: JsonFlag = False,
) -> None:
    """Train without each map in turn, score on that map, and pool the scores.

    Args:
        seeds: Each gets a run for every map.
        models: A folder that gets each model and its scores. A run that is already there is not repeated.
    """
    claim_files(reads=[*reading.files(data), synonyms])
    corpus = reading.load_corpus(data)
    names = reading.load_synonyms(synonyms)
    from speaker_actor.evaluation import cross_validation

    results = cross_validation.cross_validate(
        corpus,
        model,
        seeds,
        models=models,
        jobs=jobs,
        ray=ray,
        device=device,
        synonyms=names,
        **asdict(settings or Settings()),
    )
    if not as_json:
        results = _summary(results)
    print_results(results | reading.caveat, as_json)


def _summary(results: "Report") -> "Report":
    """Return a heading for each run and for each seed's pool, with only the figures that are pooled."""
    figures = [name for name in results["pooled"][0] if name != "seed"]
    summary = {}
    for run in [*results["runs"], *results["pooled"]]:
        heading = f"{run.get('test_map', 'pooled')}, seed {run['seed']}"
        summary[heading] = {name: run[name] for name in figures}
    return summary


@app.command
def download(folder: Path, /, *, host: str = downloading.HOST) -> None:
    """Fetch the SAIL corpus. It states no licence: see the docs for whom to cite.

    Args:
        host: A mirror that has the same paths.
    """
    print(*downloading.download(folder, host), sep="\n")


@app.command
def demo(*, seed: int = 0, as_json: JsonFlag = False) -> None:
    """Let the included speaker describe routes in a generated maze, and its actor follow."""
    from speaker_actor.worlds.generator import random_map, random_routes

    included = Path("sail")
    claim_files(reads=[model_file(included)])
    world = random_map(seed)
    model = DecodingFlags(min_confidence=0).load(included)
    routes = random_routes(world, 50, seed)
    texts = model.describe_all([route.poses for route in routes], world)
    taken = model.follow_all(texts, world, [route.poses[0] for route in routes])
    shown = max(range(5), key=lambda number: len(routes[number].actions))
    results = {
        "task": "50 routes in a generated maze, by the model sail",
        "said": texts[shown],
        "did": [action.name for action in taken[shown].actions],
        "arrived": sum(arrivals(routes, taken)) / len(routes),
    }
    print_results(results, as_json)


def main() -> None:
    run_app(app)
