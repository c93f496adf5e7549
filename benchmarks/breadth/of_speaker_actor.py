"""The model sail on generated maps and routes. No peer does this job, so each reference is a floor."""

import json
import pickle
from types import SimpleNamespace
from xml.etree import ElementTree

import gymnasium as gym
from harness import PLAIN_PLOT, Case, as_png, durable_write, plain_plot, script
from safetensors.numpy import load_file

import speaker_actor as sa
from benchmarking import measure
from rl_core.runtime.files.model_file import find_model
from speaker_actor.decoding.ensemble import log_likelihoods
from speaker_actor.evaluation.scores import evaluate_actor, evaluate_speaker
from speaker_actor.pictures import plot_attention, plot_route

ONE_PASS = "Floor: its networks once over the answers"
TORCH = "Floor: `import torch`"
SHORT = {"epochs": 1, "actors": 1, "speakers": 1}


def sample(model, size, count, path):
    world = sa.random_map(1234, size)
    routes = [route.legs()[0] for route in sa.random_routes(world, count, 1234)]
    paths = [route.poses for route in routes]
    given = SimpleNamespace(size=size, world=world, routes=routes, paths=paths, file=path)
    given.texts, given.starts = model.describe_all(paths, world), [poses[0] for poses in paths]
    given.table = model.pose_table(world)
    given.pairs = [
        given.table.pair(model.reader.read(text, world, route.poses[0])[0], world, route)
        for text, route in zip(given.texts, routes, strict=True)
    ]
    halls = [{"from": min(ends), "to": max(ends), **hall._asdict()} for ends, hall in world.halls.items()]
    places = [{"at": place, "object": name} for place, name in world.objects.items()]
    lines = [{"map": "generated", "places": places, "halls": halls}]
    lines += [{"text": text, "path": poses} for text, poses in zip(given.texts, paths, strict=True)]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    given.corpus = sa.load_corpus(path)
    given.corpus = sa.Corpus([sa.Example(e.text, world, e.path, e.paragraph) for e in given.corpus.examples])
    return given


def cases(data, folder):
    model = sa.load("sail").decoding(min_confidence=0)
    sizes = sample(model, 6, 1, folder / "small.jsonl"), sample(model, 30, 400, folder / "large.jsonl")
    yield from methods(model, sizes)
    yield from maps_and_files(model, sizes, data, folder)
    yield from commands(model, sizes, folder)


def once(model, given):
    return [log_likelihoods(side, given.table, given.pairs) for side in (model.actors, model.speakers)]


def methods(model, sizes):
    fast = model.decoding(beam=1, members=1)

    def floor(given):
        return once(model, given)

    for name, ours in {
        "`follow`, `follow_all`": lambda g: model.follow_all(g.texts, g.world, g.starts),
        "`describe`, `describe_all`": lambda g: model.describe_all(g.paths, g.world),
        "`evaluate`: an actor": lambda g: evaluate_actor(model, g.corpus),
        "`evaluate`: a speaker": lambda g: evaluate_speaker(model, g.corpus),
    }.items():
        yield Case(name, ours, ONE_PASS, floor, sizes)
    yield Case(
        "`decoding(beam=1, members=1)`, following",
        lambda g: fast.follow_all(g.texts, g.world, g.starts),
        ONE_PASS,
        lambda g: log_likelihoods(fast.actors, g.table, g.pairs),
        sizes,
    )
    yield Case(
        "`attention`", lambda g: model.attention(g.texts[0], g.world, g.starts[0]), ONE_PASS, floor, sizes[:1]
    )
    yield Case(
        "`train_actor`, `train_speaker`: 3 epochs",
        lambda g: sa.train_actor(g.corpus, epochs=3, min_count=1),
        "Floor: 3 × 3 such passes",
        lambda g: [floor(g) for _ in range(9)],
        sizes,
    )
    # Each step draws 48 sentences.
    drawn = SimpleNamespace(table=sizes[1].table, pairs=(sizes[1].pairs * 3)[:960])
    yield Case(
        "`train_joint`: 20 steps",
        lambda g: sa.train_joint(g.corpus, init=model, joint_steps=20),
        "Floor: its networks once over as many sentences",
        lambda _: floor(drawn),
        sizes,
    )


def maps_and_files(model, sizes, data, folder):
    def play(given):
        for number, route in enumerate(given.routes):
            given.env.reset(options={"example": number})
            for action in (*route.actions, 3):
                given.env.step(action)

    def frozen_lake(given):
        for route in given.routes:
            lake.reset()
            for action in (*route.actions, 3):
                lake.step(int(action))

    def read_json(given):
        return list(map(json.loads, given.file.read_text().splitlines()))

    for given in sizes:
        given.env = sa.FollowingEnv(given.corpus)
    lake = gym.make("FrozenLake-v1")
    path = find_model("sail", "speaker-actor")
    sail, content = data / "sail", path.read_bytes()
    as_json = "Floor: parsing its JSON"
    yield Case("`load`", lambda _: sa.load("sail"), "Floor: reading the arrays", lambda _: load_file(path))
    yield Case(
        "`save`",
        lambda _: model.save(folder / "out"),
        "Floor: writing the bytes",
        lambda _: durable_write(folder / "out", content),
    )
    yield Case("`load_corpus`: JSON Lines", lambda g: sa.load_corpus(g.file), as_json, read_json, sizes)
    yield Case("`load_map`", lambda g: sa.load_map(g.file), as_json, read_json, sizes)
    yield Case(
        "`load_corpus`: SAIL's XML",
        lambda _: sa.load_corpus(sail),
        "Floor: parsing its XML",
        lambda _: ElementTree.parse(sail / "SingleSentence.xml"),
    )
    for name, make in {
        "`random_map`": lambda g: sa.random_map(1, g.size),
        "`random_routes`, `shortest_route`": lambda g: sa.random_routes(g.world, len(g.routes)),
        "`random_corpus`": lambda g: sa.random_corpus(1, len(g.routes) // 4 + 1),
        "`unknown_words`, `lexicon`": lambda g: (list(map(model.unknown_words, g.texts)), model.lexicon()),
    }.items():
        made = {given.size: make(given) for given in sizes}
        yield Case(
            name,
            make,
            "Floor: copying the result",
            lambda g, m=made: pickle.loads(pickle.dumps(m[g.size])),
            sizes,
        )
    yield Case("`FollowingEnv`: `reset`, `step`", play, "Floor: Gymnasium's FrozenLake", frozen_lake, sizes)
    for name, draw in {
        "plot_route": lambda g: plot_route(g.world, g.routes[0], g.texts[0]),
        "plot_attention": lambda g: plot_attention(model, ". ".join(g.texts[:3]), g.world, g.starts[0]),
    }.items():
        yield Case(
            f"`{name}`", lambda g, f=draw: as_png(f(g)), "Floor: a plain plot", lambda _: plain_plot(), sizes
        )


def commands(model, sizes, folder):
    def torch_alone(_):
        return script("import torch")

    def run(*arguments):
        return lambda g: measure("speaker-actor", *(g.file if own is ... else own for own in arguments))

    out = folder / "out"
    yield Case(
        "`speaker-actor follow`",
        run("follow", "sail", "--file", ..., "--out", out),
        TORCH,
        torch_alone,
        sizes,
    )
    yield Case(
        "`speaker-actor describe`",
        run("describe", "sail", "--file", ..., "--out", out),
        TORCH,
        torch_alone,
        sizes,
    )
    yield Case("`speaker-actor evaluate`", run("evaluate", "sail", ...), TORCH, torch_alone, sizes)
    yield Case(
        "`speaker-actor follow --picture`",
        run("follow", "sail", "go to the sofa", "--map", ..., "--picture", folder / "out.png"),
        "Floor: the same, and a plain plot",
        lambda _: script(f"import torch\n{PLAIN_PLOT}"),
        sizes,
    )
    yield Case(
        "`speaker-actor train`: 3 epochs",
        run("train", "actor", ..., "--epochs", 3, "--min-count", 1, "--out", out),
        "Floor: the API's",
        lambda g: sa.train_actor(g.corpus, epochs=3, min_count=1),
        sizes,
    )
    (both := folder / "both.jsonl").write_text(
        sizes[1].file.read_text() + sizes[1].file.read_text().replace('"generated"', '"other"')
    )
    flags = [f"--{name}={value}" for name, value in SHORT.items()]
    yield Case(
        "`speaker-actor cross-validate`, `cross_validate`",
        lambda _: measure("speaker-actor", "cross-validate", "actor", both, *flags),
        "Floor: its runs by the API",
        lambda g: [sa.evaluate(sa.train_actor(g.corpus, **SHORT), g.corpus) for _ in range(2)],
        sizes[1:],
        is_large=True,
    )
