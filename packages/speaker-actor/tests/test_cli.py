import json
import os
from xml.etree import ElementTree

import matplotlib
import pytest

import speaker_actor as sa
from rl_core import InputError
from rl_core.runtime.files.model_file import find_model
from rl_core.runtime.files.output import save_picture
from speaker_actor.cli.answering import answer_file
from speaker_actor.pictures import plot_attention, plot_route

TOOL = "speaker-actor"
SMALL = [
    "--min-count",
    1,
    "--epochs",
    15,
    "--actors",
    1,
    "--speakers",
    1,
    "--hidden",
    16,
    "--learning-rate",
    0.02,
]


def test_train_evaluate_and_follow(run_tool, tiny_sail, tmp_path):
    run_tool(
        TOOL,
        "train",
        "actor",
        tiny_sail,
        "--out",
        (model := tmp_path / "actor"),
        "--test-map",
        "twin",
        *SMALL,
    )
    results = json.loads(run_tool(TOOL, "evaluate", model, tiny_sail, "--json").stdout)
    assert (results["sentence_accuracy"], results["sentences"], results["maps_seen_in_training"]) == (
        1,
        2,
        [],
    )
    where = ["--map", tiny_sail / "map-twin.xml", "--start", "0,0,90", "--json"]
    done = run_tool(TOOL, "follow", model, "Walk once à droite, please", *where)
    assert json.loads(done.stdout)["poses"] == [[0, 0, 90], [1, 0, 90], [1, 0, 180]]
    assert done.stderr == "unknown words: please\n"
    assert (
        "SingleSentence.xml: No such file"
        in run_tool(TOOL, "evaluate", model, tmp_path / "absent", status=2).stderr
    )


def test_cross_validation_pools_folds_and_keeps_them(tiny_sail, tmp_path):
    options = {
        "models": tmp_path / "kept",
        "epochs": 1,
        "actors": 1,
        "speakers": 0,
        "hidden": 4,
        "min_count": 1,
    }
    results = sa.cross_validate(sa.load_corpus(tiny_sail), **options)
    assert [run["test_map"] for run in results["runs"]] == ["Tee", "Twin"]
    assert (
        results["pooled"][0]["sentence_accuracy"]
        == sum(run["sentence_accuracy"] for run in results["runs"]) / 2
    )
    assert sa.load(tmp_path / "kept" / "Tee-0.safetensors").trained_on["maps"] == ["Twin"]
    assert sa.cross_validate(sa.load_corpus(tiny_sail), **options) == results
    assert sa.cross_validate(sa.load_corpus(tiny_sail), **options | {"epochs": 2}) != results


def test_the_included_model_follows_and_describes(run_tool, tmp_path):
    assert find_model("sail", TOOL).stat().st_size <= 10e6
    world, pictures = sa.random_map(95), [tmp_path / "route.png", tmp_path / "attention.svg"]
    done = run_tool(
        TOOL,
        "follow",
        "sail",
        "go to the sofa",
        "--json",
        "--picture",
        pictures[0],
        "--attention",
        pictures[1],
    )
    assert world.objects[tuple(json.loads(done.stdout)["poses"][-1][:2])] == "sofa"
    assert pictures[0].read_bytes().startswith(b"\x89PNG")
    # matplotlib draws text as outlines, each after a comment that holds the text.
    assert all(f"<!-- {label} -->" in pictures[1].read_text() for label in ("sofa", "FORWARD", "STOP"))
    text = run_tool(TOOL, "describe", "sail", "--start", "0,0,0", "--goal", "4,5").stdout
    assert sa.load("sail").follow(text, world, (0, 0, 0)).poses[-1][:2] == (4, 5)


def test_what_is_described_into_a_file_is_followed_from_one(run_tool, tmp_path):
    requests, texts, routes = (tmp_path / name for name in ("requests", "texts", "routes"))
    trips = [{"start": [0, 0, 0], "goal": [2, 0, 90]}, {"start": [4, 5, 90], "goal": [4, 5, 0]}]
    requests.write_text("\n\n".join(map(json.dumps, trips)))
    assert run_tool(TOOL, "describe", "sail", "--file", requests, "--out", texts).stdout == ""
    described = [json.loads(line) for line in texts.read_text().splitlines()]
    assert [answer["line"] for answer in described] == [1, 3]
    assert described[1].pop("confidence") > 0.9
    assert described[1] == {"line": 3, "text": "turn left", "understood": True, "landmarks": []}

    lines = [json.dumps(trip | answer) for trip, answer in zip(trips, described, strict=True)]
    requests.write_text("\n".join(lines))
    assert run_tool(TOOL, "follow", "sail", "--file", requests, "--out", routes).stdout == ""
    followed = [json.loads(line) for line in routes.read_text().splitlines()]
    assert [answer["poses"][-1] for answer in followed] == [trip["goal"] for trip in trips]
    assert followed[1].pop("confidence") > 0.9
    assert followed[1] == {
        "line": 2,
        "actions": ["LEFT"],
        "poses": [[4, 5, 90], [4, 5, 0]],
        "understood": True,
        "unknown_words": [],
    }


def test_a_bad_request_leaves_the_earlier_answers_file(run_tool, tmp_path):
    requests, answers = tmp_path / "requests", tmp_path / "answers"
    requests.write_text('{"text": "turn left", "start": [0, 0, 0]}\n{"text": "turn left"}\n')
    answers.write_text("earlier\n")
    done = run_tool(TOOL, "follow", "sail", "--file", requests, "--out", answers, status=2)
    assert "line 2: a request without a path needs the key 'start'" in done.stderr
    assert answers.read_text() == "earlier\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["follow", "sail", os.fsdecode(b"go to the caf\xe9")], "the text is not valid UTF-8"),
        (["describe", "sail", "--goal", "1,1", "--out", "-"], "--out takes the answers to --file"),
        (["demo", "--seed=-1"], "seed must be"),
    ],
)
def test_a_wrong_argument_is_named(run_tool, arguments, cause):
    assert cause in run_tool(TOOL, *arguments, status=2).stderr


def test_a_file_of_requests_on_two_maps(examples, tmp_path):
    office, model = (examples / "office.jsonl").read_text().splitlines()[0], sa.load("sail")
    requests = [
        {"text": "turn left", "start": [0, 0, 0], "goal": [0, 0, 270]},
        json.loads(office),
        {"text": "turn right, pal", "path": [[1, 1, 0], [1, 1, 90]]},
        {"map": "random-0", "text": "turn left", "start": [5, 5, 90], "goal": [5, 5, 0]},
    ]
    (file := tmp_path / "requests").write_text("\n".join(map(json.dumps, requests)))
    followed = list(answer_file(model, "follow", file, sa.random_map()))
    assert [(one["line"], *one["actions"], *one["unknown_words"]) for one in followed] == [
        (1, "LEFT"),
        (3, "RIGHT", "pal"),
        (4, "LEFT"),
    ]
    assert [one["text"] for one in answer_file(model, "describe", file, sa.random_map())] == [
        "turn left",
        "turn right",
        "turn left",
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"text": "turn around"', '"txet": "turn around"', "line 3: a sentence has no key 'txet'"),
        ("[2, 0, 270]]", "[2, 0, 27.5]]", "line 3: a pose of the path must be 3 whole numbers"),
        ("[1, 0, 90], [2, 0, 90]", "[2, 0, 90]", "line 2: no single step"),
        ('"to": [1, 1]', '"to": [5, 1]', r"line 1: a hall ends at \(5, 1\)"),
        ('"paragraph": "3"', '"map": "home"', "line 8: no earlier line defines the map 'home'"),
        ('"at": [1, 0]', '"at": [1, true]', r"line 1: at must be 2 whole numbers, not \[1, True\]"),
        ('"from": [0, 0], ', "", "line 1: a hall needs the key 'from'"),
        ('{"at": [1, 0]}', "[1, 0]", "line 1: a place must be a JSON object"),
        ('"turn around"', '["turn"]', "line 3: text must be text"),
        ('"turn around"', r'"turn \ud83d"', "line 3: text holds half of an escaped character"),
        ("[[2, 0, 90], [2, 0, 270]]", '"east"', "line 3: path must be a list"),
        ('"face the lino",', '"face the lino"', "line 5: not one line of JSON"),
        ('"turn around"', "[" * 100_000, "line 3: .* nests too deeply"),
    ],
)
def test_a_mistake_in_json_lines_is_named(examples, tmp_path, old, new, message):
    (file := tmp_path / "office.jsonl").write_text((examples / "office.jsonl").read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        sa.load_corpus(file)


def test_numbers_may_be_written_as_other_tools_do(tmp_path):
    file = tmp_path / "one.jsonl"
    file.write_text(
        '{"map": 7, "places": [{"at": [-1.0, 0], "object": 101}], "halls": [], "author": "me"}\n'
        '{"map": "7", "text": "wait", "path": [[-1, 0.0, 9e1]], "paragraph": 3}\n'
    )
    [example] = sa.load_corpus(file).examples
    assert (example.world.name, example.world.objects) == ("7", {(-1, 0): "101"})
    assert (repr(example.path), example.paragraph) == ("[(-1, 0, 90)]", "3")


def test_users_words_stay_text_in_pictures(tmp_path):
    name = r"$\frac{a$ <b>"
    world = sa.World("one", {(0, 0): name}, {})
    figures = {
        name: plot_route(world, world.trace([(0, 0, 0)]), name),
        "left": plot_attention(sa.load("sail"), "go $left$", world, (0, 0, 0)),
    }
    for words, figure in figures.items():
        with matplotlib.rc_context({"svg.fonttype": "none"}):
            save_picture(figure, tmp_path / "picture.svg")
        assert words in ElementTree.parse(tmp_path / "picture.svg").getroot().itertext()


def test_a_plain_turn_is_taken_even_towards_a_wall():
    world = sa.random_map(size=3)
    starts = [(x, y, degrees) for x, y in world.objects for degrees in (0, 90, 180, 270)]
    routes = sa.load("sail").follow_all(["turn left"] * len(starts), world, starts)
    assert {action.name for route in routes for action in route.actions} == {"LEFT"}
