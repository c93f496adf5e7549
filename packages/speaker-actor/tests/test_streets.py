"""Streets: their geometry, their files, and the same networks on them."""

import itertools
import json
import math
import random
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
import torch

import speaker_actor as sa
from rl_core import InputError
from rl_core.runtime.files.output import save_picture
from speaker_actor.pictures import plot_route
from speaker_actor.training.alignment import Passage, align, stopping_scores
from speaker_actor.worlds.features import STREETS
from speaker_actor.worlds.protocol import things_beside
from speaker_actor.worlds.routes import Action
from speaker_actor.worlds.street_graph import METRES_PER_DEGREE
from speaker_actor.worlds.street_view import FACED, ON_THE_LEFT, ON_THE_RIGHT
from speaker_actor.worlds.streets import points_of

TOOL = "speaker-actor"
F, L, R = Action.FORWARD, Action.LEFT, Action.RIGHT


def at(east, north):
    """Return the latitude and longitude of a place in examples/village.osm, given in metres."""
    return 52 + north / METRES_PER_DEGREE, 1 + east / METRES_PER_DEGREE / math.cos(math.radians(52))


@pytest.fixture(scope="module")
def village(examples):
    """High Street runs east through nodes 1 to 4, 100 m apart. Lanes lead north from 2 and 3, to 5 and 6."""
    pytest.importorskip("osmium")
    return sa.load_map(examples / "village.osm")


@pytest.fixture(scope="module")
def town():
    return sa.load("town")


def test_an_extract_gives_streets_and_landmarks_only(village):
    streets = {"street:High Street", "street:Mill Lane", "street:Church Lane", "street:Back Road"}
    named = {"name:The Red Lion", "name:St. Mary's", "name:Baker & Sons"}
    kinds = {"kind:pub", "kind:place of worship", "kind:bakery", "kind:bus stop", "signal:light"}
    assert village.things() == streets | named | kinds
    # The pavement, the motorway and the church's walls are no streets.
    assert sorted(village.nodes) == [1, 2, 3, 4, 5, 6, 7]


def test_moves_and_sights_by_hand(village):
    route = village.shortest_route(1, at(200, 90), heading=270)
    assert route.actions == [F] * 20 + [L] + [F] * 9
    assert village.nodes_of(route)[:3] == [1, 2, 3]
    at_the_lights = route.poses[20]
    assert (at_the_lights.junctions, at_the_lights.lights, route.poses[21].junctions) == (2, 1, 0)
    # The pub is 50 m along, on the north side.
    pub = village.look(route.poses[5]).things["name:The Red Lion"]
    assert (pub[ON_THE_LEFT], pub[ON_THE_RIGHT]) == (1, 0)
    assert village.look(route.poses[21]).things["street:Church Lane"][FACED] == 1
    assert len(village.look(at_the_lights).geometry) == STREETS.geometry_size
    assert "name:The Red Lion" not in things_beside(village, route.poses[10:])
    # Mill Lane ends at High Street, where no street leads on.
    end_of_lane = village.route_through([5, 2]).poses[-1]
    assert village.move(end_of_lane, F) is None
    assert [round(village.heading(village.move(end_of_lane, side))) for side in (L, R)] == [90, 270]


@pytest.mark.parametrize("seed", range(3))
def test_any_walk_is_traced_and_cut_into_legs_that_join(seed):
    world = sa.random_town(seed, size=4)
    generator = random.Random(seed)
    for _ in range(20):
        route = world.random_route(generator)
        assert world.trace(route.poses).poses == route.poses
        assert [action for leg in world.legs(route) for action in leg.actions] == route.actions
        assert all(b in world.graph.neighbours(a) for a, b in itertools.pairwise(points_of(route)))


def test_the_formats_give_one_map(village, examples, tmp_path):
    import osmium

    with osmium.SimpleWriter(tmp_path / "village.osm.pbf") as writer:
        for element in osmium.FileProcessor(examples / "village.osm"):
            writer.add(element)
    text = (examples / "village.osm").read_text("utf-8")
    (tmp_path / "edited.osm").write_text(
        text.replace('id="2"', 'id="-2"').replace('ref="2"', 'ref="-2"'), "utf-8"
    )
    nodes, ways = text.partition("<node")[2].partition("<way")[::2]
    (tmp_path / "overpass.osm").write_text(
        f'<osm version="0.6"><way{ways.replace("</osm>", "")}<node{nodes}</osm>'
    )
    expected = village.coordinates_of(village.shortest_route(at(0, 0), at(200, 100)))
    for path in [*tmp_path.iterdir(), examples / "village.geojson"]:
        world = sa.load_map(path)
        assert world.things() == village.things()
        np.testing.assert_allclose(
            world.coordinates_of(world.shortest_route(at(0, 0), at(200, 100))), expected, atol=1e-6
        )


def write_folder(folder, corpus):
    """Write a corpus on one generated town, with each paragraph as one text."""
    [world] = corpus.worlds
    folder.mkdir()
    points = range(len(world.graph.positions))
    rows = [
        f"{point},{lat},{lon}\n"
        for point, (lat, lon) in zip(points, world.graph.coordinates(points), strict=True)
    ]
    (folder / "nodes.csv").write_text("node,lat,lon\n" + "".join(rows))
    (folder / "links.csv").write_text("from,to\n" + "".join(f"{a},{b}\n" for a, b in world.graph.segments()))
    features = [
        {
            "geometry": {"type": "Point", "coordinates": [lon, lat]},
            "properties": {"name": name, "kind": kinds[0]},
        }
        for lat, lon, name, kinds in world.landmarks
    ]
    (folder / "landmarks.geojson").write_text(json.dumps({"features": features}))
    lines = []
    for paragraph in corpus.paragraphs():
        poses = [pose for example in paragraph for pose in example.path]
        text = ". ".join(example.text for example in paragraph)
        lines.append(
            {"text": text, "heading": world.heading(poses[0]), "nodes": points_of(sa.Route(poses, []))}
        )
    for split in ("train", "test"):
        (folder / f"{split}.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return lines


@pytest.mark.release
def test_a_folder_is_trained_on_followed_and_scored(run_tool, tmp_path):
    folder = tmp_path / "streets"
    lines = write_folder(folder, sa.random_directions(towns=1, sentences=40, seed=5))
    model = tmp_path / "model"
    small = ["--generated", 40, "--learning-rate", 0.0005]
    run_tool(TOOL, "train", "actor", folder, "--init", "town", "--epochs", 1, *small, "--out", model)
    results = json.loads(
        run_tool(TOOL, "evaluate", model, folder, "--judge", "town", "--beam", 3, "--json").stdout
    )
    assert results["paragraphs"] == len(lines)
    assert min(results["task_completion"], results["followed"]) > 0.4


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("nodes.csv", "2,52.001", "2,north", "line 3: 'north', '1' is not in degrees"),
        ("nodes.csv", "2,52.001", "2,520", "latitude 520, longitude 1 is not a place"),
        ("nodes.csv", "3,52.002", "2,52.002", "line 4: the node 2 is listed twice"),
        ("links.csv", "2,3", "2,4", "line 3: nodes.csv has no node 4"),
        ("links.csv", "from", "form", "needs a header with the columns from, to"),
        ("train.jsonl", "[1, 2, 3]", "[1, 3]", "line 1: no link joins the nodes 1 and 3"),
    ],
)
def test_a_mistake_in_a_folder_is_named(tmp_path, file, old, new, cause):
    (tmp_path / "nodes.csv").write_text("node,lat,lon\n1,52,1\n2,52.001,1\n3,52.002,1\n")
    (tmp_path / "links.csv").write_text("from,to\n1,2\n2,3\n")
    (tmp_path / "train.jsonl").write_text('{"text": "go on", "heading": 0, "nodes": [1, 2, 3]}')
    assert sa.load_corpus(tmp_path).examples[0].text == "go on"
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        sa.load_corpus(tmp_path)


def test_a_wrong_place_or_model_is_named(village):
    with pytest.raises(InputError, match="m from the nearest street"):
        village.pose_at((1, 52))
    with pytest.raises(InputError, match="has the node 99"):
        village.pose_at(99)
    with pytest.raises(InputError, match="town for streets"):
        sa.load("sail").follow("turn left", village, village.pose_at(1))


def test_alignment_equals_brute_force(town, village):
    route = village.shortest_route(at(130, 0), at(200, 40))
    table = town.pose_table(village)
    sentences = town.reader.read("Go to the lights. Turn left. Walk four steps.", village, route.poses[0])
    passage = Passage(sentences, table.pair(sentences[0], village, route))

    def score(ends):
        return sum(own[-1] for own in stopping_scores(town.actors[0], table, passage.pairs(ends)))

    cuts = itertools.combinations_with_replacement(range(passage.n_steps + 1), 2)
    best = max(((*ends, passage.n_steps) for ends in cuts), key=score)
    assert align(town.actors[0], table, [passage]) == [best] == [(7, 8, 12)]


@pytest.mark.parametrize(
    ("text", "end"),
    [
        ("Walk past the Red Lion and turn left onto Mill Lane. Stop at Baker and Sons.", (100, 60)),
        ("Turn left at the traffic lights. Stop in front of the church.", (200, 50)),
        ("Take the second left. Stop at St. Mary's.", (200, 50)),
        ("Go to the church.", (200, 50)),
        ("Take me to Baker and Sons", (100, 60)),
    ],
)
def test_the_included_model_follows_on_an_extract(town, village, text, end):
    answer = town.follow(text, village, village.pose_at(1, heading=90))
    assert village.arrives(answer.poses[-1], village.pose_at(at(*end)))


def test_a_landmark_that_is_not_there_is_refused(town, village):
    answer = town.follow("Stop at the Opera House.", village, village.pose_at(1))
    assert (answer.understood, village.nodes_of(answer)) == (False, [1])


@pytest.mark.usefixtures("village")
def test_a_description_with_its_geojson_is_followed_from_a_file(run_tool, examples, tmp_path):
    where = ["--map", examples / "village.osm"]
    goal = "{},{}".format(*at(200, 50))
    done = run_tool(
        TOOL, "describe", "town", *where, "--start", 1, "--goal", goal, "--geojson", tmp_path / "route"
    )
    assert done.stdout.startswith("face east. ")
    line, *landmarks = json.loads((tmp_path / "route").read_text())["features"]
    assert line["geometry"]["coordinates"][0] == [1, 52]
    assert landmarks
    assert all(own["properties"]["called"] in done.stdout for own in landmarks)
    (tmp_path / "requests").write_text(json.dumps({"text": done.stdout, "start": 1, "heading": 90}))
    answer = json.loads(run_tool(TOOL, "follow", "town", *where, "--file", tmp_path / "requests").stdout)
    assert (answer["nodes"], answer["understood"]) == ([1, 2, 3], True)


def test_a_picture_shows_only_the_landmarks_named(village, tmp_path):
    figure = plot_route(village, village.route_through([1, 2, 5]), "$go$", ["name:Baker & Sons"])
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        save_picture(figure, tmp_path / "route.svg")
    texts = set(ElementTree.parse(tmp_path / "route.svg").getroot().itertext())
    assert {"1  Baker & Sons", "$go$"} <= texts
    assert not any("Red Lion" in text for text in texts)


def test_joint_training_in_streets_resumes_with_its_alignment(tmp_path, monkeypatch):
    monkeypatch.setattr("rl_core.runtime.checkpoint.SECONDS_APART", 0)
    monkeypatch.setattr("speaker_actor.training.dataset._GENERATED_MAPS", 1)
    write_folder(tmp_path / "streets", sa.random_directions(towns=1, sentences=12))
    corpus = sa.load_corpus(tmp_path / "streets")
    run = {
        "actors": 1,
        "speakers": 1,
        "epochs": 1,
        "hidden": 4,
        "generated": 0,
        "joint_steps": 2,
        "batch_size": 8,
    }
    unbroken = sa.train_joint(corpus, checkpoint=tmp_path / "run", **run)
    resumed = sa.train_joint(corpus, checkpoint=tmp_path / "run", resume=True, **run)
    torch.testing.assert_close(resumed.networks.state_dict(), unbroken.networks.state_dict(), rtol=0, atol=0)
    assert not torch.equal(unbroken.tuned[0].words.weight, unbroken.speakers[0].words.weight)
