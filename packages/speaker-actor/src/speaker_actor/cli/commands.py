"""The verbs of the ``speaker-actor`` command. Each imports what it needs, so that help is instant."""

import json
import sys
import time
from dataclasses import asdict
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
    parse_numbers,
)
from speaker_actor.data import downloading
from speaker_actor.settings import Kind, Settings
from speaker_actor.worlds.routes import arrivals

if TYPE_CHECKING:
    from speaker_actor.evaluation.scores import Report
    from speaker_actor.model import Model

app = make_app("speaker-actor", "Follow route instructions, and give them.")
Data = Annotated[Path, Parameter(help="A folder in SAIL's XML, or a JSON Lines file.")]
ModelName = Annotated[Path, Parameter(help="A model file, or sail for the one that is included.")]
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
        init: A model to fine-tune, or sail. It gains the data's words and things.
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
    world = request.load_world()
    start = request.start_in(world)
    actor = decoding.load(model)
    if text is None:
        request.answer_file(actor, "follow", world)
        return
    from speaker_actor.cli.answering import route_as_json

    route = actor.follow(text, world, start)
    _warn_of_words("unknown words", actor.unknown_words(text))
    _warn_of_words("not on this map", actor.absent_names(text, world))
    print_results(route_as_json(route), as_json)
    request.draw(world, route, text)
    if attention:
        from speaker_actor.pictures import plot_attention

        save_picture(plot_attention(actor, text, world, start), attention)


def _warn_of_words(cause: str, words: list[str]) -> None:
    if words:
        print(f"{cause}: {', '.join(words)}", file=sys.stderr)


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
        goal: X,Y or X,Y,DEGREES.
    """
    if (goal is None) == (request.file is None):
        raise InputError("give either --goal or --file")
    request.claim(model)
    world = request.load_world()
    start = request.start_in(world)
    if goal is None:
        request.answer_file(decoding.load(model), "describe", world)
        return
    from speaker_actor.cli.answering import route_as_json

    route = world.shortest_route(start, parse_numbers(goal, "--goal takes X,Y or X,Y,DEGREES", counts=(2, 3)))
    text = decoding.load(model).describe(route.poses, world)
    if as_json:
        print(json.dumps({"text": text, **route_as_json(route)}, ensure_ascii=False))
    else:
        print(text)
    request.draw(world, route, text)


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
    """Report an actor's sentence and paragraph accuracy, or a speaker's BLEU.

    Args:
        test_map: The map to score; by default, all those that the model was not trained on.
        judge: Another model. Score this one as a speaker, and report how often the judge follows it.
    """
    claim_files(reads=[*reading.files(data), model_file(model), model_file(judge)])
    corpus = reading.load_corpus(data)
    trained = decoding.load(model)
    from speaker_actor.evaluation import scores

    if test_map is None:
        held_out = corpus.without(trained.trained_on["maps"])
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
    model = _DEFAULT_DECODING.load(included)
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
