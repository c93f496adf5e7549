"""The ``speaker-actor`` command."""

import json
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from rl_core import InputError
from rl_core.runtime.cli import (
    FLAGS,
    Device,
    Encoding,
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
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.output import check_picture, save_picture, write_json_lines
from rl_core.runtime.training import train_to
from speaker_actor.data import downloading
from speaker_actor.data.corpus import Corpus
from speaker_actor.data.files import load_corpus, load_map, load_synonyms
from speaker_actor.data.generator import random_map, random_routes
from speaker_actor.data.sail import SENTENCE_FILE
from speaker_actor.settings import Settings
from speaker_actor.worlds.grid import Pose, Route, World

app = make_app("speaker-actor", "Follow route instructions, and give them.")
# The first generated map that has every object, and a sofa in sight of its first place.
_FURNISHED = 95
Kind = Literal["actor", "speaker", "joint"]
Data = Annotated[Path, Parameter(help="A folder in SAIL's XML, or a JSON Lines file.")]
ModelName = Annotated[Path, Parameter(help="A model file, or sail for the one that is included.")]
SynonymFile = Annotated[Path | None, Parameter(help='A TOML file of lines like sofa = ["couch", "bench"].')]


@dataclass(frozen=True)
class _Reading:
    sentences: str = SENTENCE_FILE
    """The name of the file of sentences in the folder."""
    followed: bool = False
    """Keep only the paragraphs that someone is known to have followed."""
    relative_start: bool = False
    """Mei et al.'s rule for unknown headings. It leaks the first action: use it only to compare with them."""
    encoding: Encoding = None

    def corpus(self, data: Path) -> Corpus:
        corpus = load_corpus(data, self.sentences, self.encoding)
        corpus = corpus.followed() if self.followed else corpus
        return corpus.with_relative_starts() if self.relative_start else corpus

    @property
    def caveat(self) -> dict[str, str]:
        return {"start": "relative, which leaks the first action"} if self.relative_start else {}


@dataclass(frozen=True)
class _Decoding:
    beam: int | None = None
    """Another width than the model's. With 1, decoding is greedy and nothing is reranked."""
    pragmatics: float | None = None
    """Another weight for the other side's opinion."""
    members: int | None = None
    """Use only this many networks of each side."""

    def load(self, model: Path) -> Any:
        from speaker_actor.loading import load

        return load(model).decoding(**asdict(self))


@dataclass(frozen=True)
class _Setting:
    map_file: Annotated[Path | None, Parameter(name="--map")] = None
    """A map in SAIL's XML or in JSON Lines; by default a generated one."""
    start: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """X,Y,DEGREES (0° is towards smaller y, 90° larger x); by default the first place, at 0°."""
    file: Path | None = None
    """Answer each JSON line of this file instead, with a JSON line."""
    out: OutputFile | None = None
    """Write the answers to --file here, once all are known, instead of to standard output."""
    picture: OutputFile | None = None
    """Draw the map and the route, as PNG, SVG or PDF."""
    encoding: Encoding = None

    def world_and_start(self, model: Path, *pictures: Path | None) -> tuple[World, Pose]:
        if self.out and not self.file:
            raise InputError("--out takes the answers to --file; for a picture, use --picture")
        for picture in filter(None, (self.picture, *pictures)):
            if self.file:
                raise InputError("a picture shows one route, so it cannot go with --file")
            check_picture(picture)
        inputs = [_model_file(model), self.map_file, self.file]
        claim_files(reads=inputs, writes=[self.picture, *pictures], streams=[self.out])
        world = random_map(_FURNISHED) if self.map_file is None else load_map(self.map_file, self.encoding)
        first: Any = (*next(iter(world.objects)), 0)
        return world, first if self.start is None else _numbers(self.start, "--start takes X,Y,DEGREES", 3)

    def answer_file(self, model: Any, verb: str, world: World) -> None:
        from speaker_actor.cli.answering import answer_file

        write_json_lines(answer_file(model, verb, self.file or "-", world, self.encoding), self.out)

    def draw(self, world: World, route: Route, text: str) -> None:
        if self.picture:
            from speaker_actor.pictures import plot_route

            save_picture(plot_route(world, route, text), self.picture)


Reading = Annotated[_Reading, FLAGS]
Decoding = Annotated[_Decoding, FLAGS]
Setting = Annotated[_Setting, FLAGS]
_AS_IT_IS, _AS_TRAINED, _GENERATED = _Reading(), _Decoding(), _Setting()


def _model_file(name: Path) -> StrPath:
    from rl_core.runtime.files.model_file import find_model

    return find_model(name, "speaker-actor")


def _files_in(data: Path, sentences: str) -> list[Path]:
    """Return the files that a corpus is read from."""
    if not data.is_dir():
        return [data]
    return [data / sentences, *data.glob("*.xml*"), *data.glob("navi/*")]


def _numbers(text: str, usage: str, *counts: int) -> Any:
    try:
        numbers = tuple(map(int, text.split(",")))
    except ValueError:
        numbers = ()
    if len(numbers) not in counts:
        raise InputError(f"{usage}, in whole numbers, not {text!r}")
    return numbers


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
    reading: Reading = _AS_IT_IS,
    as_json: JsonFlag = False,
) -> None:
    """Train an actor, a speaker, or a speaker that is then rewarded for being followed (joint).

    Args:
        out: The model file to write.
        test_map: Leave this map's sentences out.
        init: A model to fine-tune, or sail. It gains the data's words and things.
        seed: Covers the weights and every random choice.
    """
    start = time.process_time()

    def learn(checkpoint: Path) -> Any:
        corpus, names = reading.corpus(data), synonyms and load_synonyms(synonyms, reading.encoding)
        corpus = corpus if test_map is None else corpus.split(test_map)[0]
        from speaker_actor.training import train as training

        options: Any = {"seed": seed, "init": init, "synonyms": names, "resume": resume, "device": device}
        return training.train(
            model, corpus, checkpoint=checkpoint, **options, **asdict(settings or Settings())
        )

    inputs = [*_files_in(data, reading.sentences), init and _model_file(init), synonyms]
    if trained := train_to(out, inputs, learn):
        print_results(trained.trained_on | {"training_cpu_seconds": time.process_time() - start}, as_json)


@app.command
def follow(
    model: ModelName,
    text: str | None = None,
    /,
    *,
    attention: OutputFile | None = None,
    setting: Setting = _GENERATED,
    decoding: Decoding = _AS_TRAINED,
    as_json: JsonFlag = False,
) -> None:
    """Follow a sentence or a paragraph, and print the route.

    Args:
        attention: Draw the words attended to at each action, as PNG, SVG or PDF.
    """
    if (text is None) == (setting.file is None):
        raise InputError("give either a text or --file")
    (world, start), actor = setting.world_and_start(model, attention), decoding.load(model)
    if text is None:
        return setting.answer_file(actor, "follow", world)
    from speaker_actor.cli.answering import route_results

    route = actor.follow(text, world, start)
    if unknown := actor.unknown_words(text):
        print(f"unknown words: {', '.join(unknown)}", file=sys.stderr)
    if absent := actor.absent_names(text, world):
        print(f"not on this map: {', '.join(absent)}", file=sys.stderr)
    print_results(route_results(route), as_json)
    setting.draw(world, route, text)
    if attention:
        from speaker_actor.pictures import plot_attention

        save_picture(plot_attention(actor, text, world, start), attention)
    return None


@app.command
def describe(
    model: ModelName,
    /,
    *,
    goal: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    setting: Setting = _GENERATED,
    decoding: Decoding = _AS_TRAINED,
    as_json: JsonFlag = False,
) -> None:
    """Print an instruction for the shortest route to a goal.

    Args:
        goal: X,Y or X,Y,DEGREES.
    """
    if (goal is None) == (setting.file is None):
        raise InputError("give either --goal or --file")
    world, start = setting.world_and_start(model)
    if goal is None:
        return setting.answer_file(decoding.load(model), "describe", world)
    from speaker_actor.cli.answering import route_results

    route = world.shortest_route(start, _numbers(goal, "--goal takes X,Y or X,Y,DEGREES", 2, 3))
    text = decoding.load(model).describe(route.poses, world)
    print(json.dumps({"text": text, **route_results(route)}, ensure_ascii=False) if as_json else text)
    return setting.draw(world, route, text)


@app.command
def evaluate(
    model: ModelName,
    data: Data,
    /,
    *,
    test_map: str | None = None,
    judge: Path | None = None,
    reading: Reading = _AS_IT_IS,
    decoding: Decoding = _AS_TRAINED,
    as_json: JsonFlag = False,
) -> None:
    """Report an actor's sentence and paragraph accuracy, or a speaker's BLEU.

    Args:
        test_map: The map to score; by default, all those that the model was not trained on.
        judge: Another model. Score this one as a speaker, and report how often the judge follows it.
    """
    claim_files(reads=[*_files_in(data, reading.sentences), _model_file(model), judge and _model_file(judge)])
    corpus, trained = reading.corpus(data), decoding.load(model)
    from speaker_actor.evaluation import scores as evaluation

    held_out = corpus.without(trained.trained_on["maps"]) if test_map is None else corpus.split(test_map)[1]
    if not held_out.examples:
        raise InputError(
            "the model was trained on every map here; name one with --test-map to score it anyway"
        )
    print_results(
        evaluation.evaluate(trained, held_out, _AS_TRAINED.load(judge) if judge else None) | reading.caveat,
        as_json,
    )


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
    reading: Reading = _AS_IT_IS,
    as_json: JsonFlag = False,
) -> None:
    """Train without each map in turn, score on that map, and pool the scores.

    Args:
        seeds: Each gets a run for every map.
        models: A folder that gets each model and its scores. A run that is already there is not repeated.
    """
    claim_files(reads=[*_files_in(data, reading.sentences), synonyms])
    corpus, names = reading.corpus(data), synonyms and load_synonyms(synonyms, reading.encoding)
    from speaker_actor.evaluation import cross_validation

    options: Any = {"models": models, "jobs": jobs, "ray": ray, "device": device, "synonyms": names}
    results = cross_validation.cross_validate(
        corpus, model, seeds, **options, **asdict(settings or Settings())
    )
    if not as_json:
        measures = results["pooled"][0].keys() - {"seed"}
        results = {
            f"{run.get('test_map', 'pooled')}, seed {run['seed']}": {
                k: v for k, v in run.items() if k in measures
            }
            for run in (*results["runs"], *results["pooled"])
        }
    print_results(results | reading.caveat, as_json)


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
    world, model = random_map(seed), _AS_TRAINED.load(Path("sail"))
    routes = random_routes(world, 50, seed)
    texts = model.describe_all([route.poses for route in routes], world)
    taken = model.follow_all(texts, world, [route.poses[0] for route in routes])
    shown = max(range(5), key=lambda number: len(routes[number].actions))
    results = {
        "task": "50 routes in a generated maze, by the model sail",
        "said": texts[shown],
        "did": [action.name for action in taken[shown].actions],
        "arrived": sum(a.poses[-1] == b.poses[-1] for a, b in zip(routes, taken, strict=True)) / len(routes),
    }
    print_results(results, as_json)


def main() -> None:
    run_app(app)
