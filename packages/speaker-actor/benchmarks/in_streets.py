"""Following and describing in Manhattan, and loading a large city."""

import random
import sys
from functools import cache
from statistics import fmean

from runs import BUILD, run_name

import speaker_actor as sa
from benchmarking import kept, measure, print_table, spread, timed
from speaker_actor.evaluation.answers import described, followed
from speaker_actor.evaluation.scores import evaluate_actor
from speaker_actor.worlds.landmarks import LIGHTS
from speaker_actor.worlds.protocol import things_beside

# The judge has another seed than the default, and so other weights and other generated towns.
JUDGE = {"seed": 1}
ONE = {"actors": 1, "speakers": 0, "seed": 1, "epochs": 7, "generated": 2500}
DESCRIBED = 150


@cache
def directions(data, split):
    return sa.load_corpus(data / "streets", split)


def trained(data, **changes):
    """Return a model and its CPU seconds."""
    path = BUILD / f"{run_name('streets', **changes)}.safetensors"

    def train():
        model, seconds = timed(sa.train_actor, directions(data, "train"), show_progress=False, **changes)
        model.save(path)
        return {"seconds": seconds}

    seconds = kept(path.with_suffix(".json"), train)["seconds"]
    return sa.load(path), seconds


def street_actor(data):
    default = trained(data)[0]
    models = {
        "Default": lambda: default,
        "One actor": lambda: trained(data, **ONE)[0],
        "One actor, no landmarks": lambda: trained(data, **ONE, observation="walls")[0],
        "The included `town`": lambda: sa.load("town"),
    }
    keys = (
        "task_completion",
        "understood",
        "wrong_without_warning",
        "accuracy_of_surest_70",
        "calibration_error",
    )

    def row(name):
        results = evaluate_actor(models[name](), directions(data, "test"))
        return name, *(f"{100 * results[key]:.1f}" for key in keys)

    header = [
        "Test split",
        "Task completion",
        "Understood",
        "Wrong without a warning",
        "Surest 70%",
        "Calibration error",
    ]
    print_table(header, map(row, models))


def landmark_figures(reader, examples, texts):
    """Return the shares of texts that name a landmark other than lights, and that name one not on the way."""
    naming, stray = [], []
    for example, text in zip(examples, texts, strict=True):
        sentences = reader.read(text, example.world, example.path[0]) if text else []
        names = [things for sentence in sentences for things in sentence.landmarks()]
        naming.append(any(things != [LIGHTS] for things in names))
        stray.append(any(map(things_beside(example.world, example.path).isdisjoint, names)))
    return fmean(naming), fmean(stray)


def street_speaker(data):
    default = trained(data)[0]
    judge = trained(data, **JUDGE)[0]
    examples = random.Random(0).sample(directions(data, "test").examples, DESCRIBED)
    texts = {
        "Default": described(default, examples),
        "The included `town`": described(sa.load("town"), examples),
        "People": [example.text for example in examples],
    }
    rows = []
    for name, own in texts.items():
        figures = [fmean(map(bool, own)), fmean(followed(judge, examples, own))]
        figures += landmark_figures(default.reader, examples, own)
        rows.append((name, *(f"{100 * figure:.1f}" for figure in figures)))
    print_table(["Speaker", "Given", "Followed", "Names a landmark", "Names one not on the way"], rows)
    print_table(["The default speaker says"], ([text or "(withheld)"] for text in texts["Default"][:10]))


def write_city(path, side=548):
    """Write an extract of ``side`` × ``side`` nodes 25 m apart, with cross streets and shops."""
    with path.open("w") as file:
        file.write('<osm version="0.6">\n')
        for node in range(side * side):
            row, column = divmod(node, side)
            tags = f'<tag k="shop" v="bakery"/><tag k="name" v="Shop {node}"/>' if node % 10 == 0 else ""
            file.write(
                f'<node id="{node + 1}" lat="{row / 4448:.7f}" lon="{column / 4448:.7f}">{tags}</node>\n'
            )
        rows = [range(row * side, (row + 1) * side) for row in range(side)]
        columns = [range(column, side * side, side) for column in range(0, side, 4)]
        for number, nodes in enumerate(rows + columns, 1):
            references = "".join(f'<nd ref="{node + 1}"/>' for node in nodes)
            file.write(f'<way id="{number}">{references}<tag k="highway" v="residential"/></way>\n')
        file.write("</osm>\n")


def street_speed(data):
    model, seconds = trained(data)
    examples = directions(data, "test").examples[:41]
    world = sa.load_map(data / "streets")
    following = [timed(model.follow, own.text, world, own.path[0])[1] for own in examples][1:]
    describing = [timed(model.describe, own.path, world)[1] for own in examples[:15]]
    write_city(BUILD / "city.osm")
    city = measure(
        sys.executable, "-c", f"import speaker_actor; speaker_actor.load_map({str(BUILD / 'city.osm')!r})"
    )
    rows = [
        ("Training the default, CPU minutes", f"{seconds / 60:.1f}"),
        ("Following one route, CPU s", spread(following, 2)),
        ("Describing one route, CPU s", spread(describing, 2)),
        ("Loading an extract of 300,304 nodes: CPU s; MB", f"{city.cpu:.1f}; {city.megabytes:,.0f}"),
    ]
    print_table(["Work", "Median (range)"], rows)
