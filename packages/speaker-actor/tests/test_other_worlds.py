"""A world that is no grid is trained on, followed, described and scored through the protocol alone."""

import speaker_actor as sa
from speaker_actor.worlds.features import GRID, HERE, one_hot
from speaker_actor.worlds.protocol import Navigable, Sight
from speaker_actor.worlds.routes import Action


class Ring(Navigable):
    """A one-way street through some stops, and back to the first. A pose is ``(stop,)``."""

    layout = GRID

    def __init__(self, name, stops):
        self.name = name
        self.stops = stops

    def things(self):
        return {f"object:{stop}" for stop in self.stops}

    def contents(self):
        return [self.name, self.stops]

    def check_pose(self, pose):
        assert 0 <= pose[0] < len(self.stops)

    def move(self, pose, action):
        return {Action.FORWARD: ((pose[0] + 1) % len(self.stops),), Action.STOP: pose}.get(action)

    def look(self, pose):
        here = {f"object:{self.stops[pose[0]]}": one_hot(HERE, GRID.relation_size)}
        return Sight(bytes(GRID.geometry_size), here, beside=here)

    def trace(self, path):
        return sa.Route(list(path), [Action.FORWARD] * (len(path) - 1))

    def random_route(self, generator):
        return self.trace(self.path(generator.randrange(len(self.stops)), generator.randint(1, 3)))

    def path(self, start, steps):
        return [((start + step) % len(self.stops),) for step in range(steps + 1)]


def test_a_ring_of_stops_is_learned(tmp_path, monkeypatch):
    stops = ["bank", "church", "mill", "park", "school"]
    examples = []
    for ring in (Ring("one", stops), Ring("other", stops[::-1])):
        for start in range(len(stops)):
            for steps in (1, 2, 3):
                path = ring.path(start, steps)
                examples.append(sa.Example(f"go to the {ring.stops[path[-1][0]]}", ring, path, str(path)))
    corpus = sa.Corpus(examples)
    settings = {"actors": 1, "speakers": 1, "epochs": 8, "hidden": 16, "dropout": 0, "learning_rate": 0.02}
    results = sa.cross_validate(corpus, models=tmp_path, **settings)
    assert results["pooled"][0]["sentence_accuracy"] == 1

    model = sa.load(tmp_path / "one-0.safetensors")
    new = Ring("new", ["mill", "bank", "school", "church"])
    assert model.follow("go to the bank", new, (2,)).poses == [(2,), (3,), (0,), (1,)]
    assert model.describe([(0,), (1,), (2,)], new) == "go to the school"

    monkeypatch.setattr("speaker_actor.training.dataset._GENERATED_MAPS", 1)
    tuned = sa.train_joint(corpus, init=model, joint_steps=2)
    assert tuned.describe([(1,), (2,), (3,)], new) == "go to the church"
