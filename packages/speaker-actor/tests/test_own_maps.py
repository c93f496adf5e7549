"""The included model on a map, and with names, that it has never met."""

import json
import pickle
import random

import pytest

import speaker_actor as sa
from speaker_actor.data.instructions import generate_instructions
from speaker_actor.data.instructions.wording import Wording
from speaker_actor.data.vocabulary import words_of
from speaker_actor.worlds.floor_plan import Hall
from speaker_actor.worlds.protocol import things_beside

#  (1,0) Map Room    (3,0) cloakroom   (5,0)
#    |                 |                 |
#  (0,1)…………………………………………………………………………………(7,1)   ticket desk at x = 2, gift shop at x = 6
#                            |
#                          (4,2) — (5,2) dinosaur hall
OBJECTS = {
    (1, 0): "Map Room",
    (3, 0): "cloakroom",
    (2, 1): "ticket desk",
    (6, 1): "gift shop",
    (5, 2): "dinosaur hall",
}
HALLS = {((x, 1), (x + 1, 1)): "marble" for x in range(7)}
HALLS |= {((x, 0), (x, 1)): "parquet" for x in (1, 3, 5)} | {((4, 1), (4, 2)): "", ((4, 2), (5, 2)): ""}
MUSEUM = sa.World(
    "museum",
    {place: OBJECTS.get(place, "") for ends in HALLS for place in ends},
    {frozenset(ends): Hall(floor, "") for ends, floor in HALLS.items()},
)
WEST_END = (0, 1, 90)


@pytest.fixture(scope="module")
def model():
    return sa.load("sail")


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("walk six steps", WEST_END, (6, 1, 90)),
        ("Move forward 7 squares.", WEST_END, (7, 1, 90)),
        ("take the third left", WEST_END, (5, 1, 0)),
        ("take the second left", (1, 1, 90), (5, 1, 0)),
        ("turn around", WEST_END, (0, 1, 270)),
        ("do not move, just turn around", (3, 1, 90), (3, 1, 270)),
        ("turn left after you walk three steps", WEST_END, (3, 1, 0)),
        ("go back two steps", (4, 1, 90), (2, 1, 270)),
        ("stop before the gift shop", WEST_END, (5, 1, 90)),
        ("walk past the ticket desk", WEST_END, (3, 1, 90)),
        ("don't move", (3, 1, 90), (3, 1, 90)),
        ("go west three steps and face north", (6, 1, 0), (3, 1, 0)),
        ("don't go to the cloakroom, go to the gift shop", WEST_END, (6, 1, 90)),
        ("go to the dinosaur hall", (1, 0, 0), (5, 2, 90)),
    ],
)
def test_plain_commands(model, text, start, end):
    answer = model.follow(text, MUSEUM, start)
    assert (answer.poses[-1], answer.understood) == (end, True)


def test_turnings_are_counted_on_their_own_side(model):
    # Halls leave to the left at x = 2, 3 and 5, and to the right at x = 3, 4 and 5.
    texts = [f"take the {nth} {side}" for side in ("left", "right") for nth in ("first", "second", "third")]
    answers = model.follow_all(texts, sa.random_map(95), [WEST_END] * 6)
    assert [answer.poses[-1][0] for answer in answers] == [2, 3, 5, 3, 4, 5]


def test_every_thing_is_found_from_everywhere(model):
    starts = [(x, y, 90 * (x % 4)) for x, y in MUSEUM.places]
    for place, name in OBJECTS.items():
        answers = model.follow_all([f"go to the {name.lower()}"] * len(starts), MUSEUM, starts)
        assert {answer.poses[-1][:2] for answer in answers} == {place}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("go to the aquarium", "aquarium"),
        ("walk to the sofa", "not on this map: sofa"),
        ("colourless green ideas", "green"),
        ("a to of it", "not an instruction"),
        ("avoid the gift shop", "not an instruction that can be carried out"),
        ("go to the gift shop and come back", "not an instruction that can be carried out"),
        ("walk ten steps", "not an instruction that can be carried out"),
    ],
)
def test_what_is_not_understood_stays_put_and_says_why(model, text, reason):
    answer = model.follow(text, MUSEUM, WEST_END)
    assert (answer.poses, answer.understood) == ([WEST_END], False)
    assert answer.confidence < 0.5
    assert reason in answer.reason


def test_the_command_and_a_file_refuse_alike(run_tool, tmp_path):
    (tmp_path / "requests").write_text(json.dumps({"text": "go to the aquarium", "start": [0, 1, 90]}))
    from_file = json.loads(
        run_tool("speaker-actor", "follow", "sail", "--file", tmp_path / "requests").stdout
    )
    done = run_tool("speaker-actor", "follow", "sail", "go to the aquarium", "--start", "0,1,90", "--json")
    assert from_file == {"line": 1, **json.loads(done.stdout)}
    assert (from_file["understood"], from_file["actions"]) == (False, [])
    assert done.stderr == f"not understood: {from_file['reason']}\n"


def test_descriptions_name_whole_names_of_what_is_there_and_are_followed(model):
    routes = [*sa.random_routes(MUSEUM, 30), MUSEUM.trace([WEST_END])]
    texts = model.describe_all([route.poses for route in routes], MUSEUM)
    answers = model.follow_all(texts, MUSEUM, [route.poses[0] for route in routes])
    lexicon_words = {word for words in model.lexicon().values() for word in words}
    for route, text, answer in zip(routes, texts, answers, strict=True):
        assert answer.poses[-1] == route.poses[-1]
        beside = things_beside(MUSEUM, route.poses)
        for thing in MUSEUM.things():
            name = thing.partition(":")[2]
            assert (name.split()[0] in text) == (name in text) == (thing in text.landmarks)
        assert set(text.landmarks) <= beside
        assert lexicon_words.isdisjoint(words_of(text))
    assert sum(bool(text.landmarks) for text in texts) > 15
    assert pickle.loads(pickle.dumps(texts[0])).confidence == texts[0].confidence


def test_a_description_that_the_actor_cannot_follow_is_withheld(tiny_sail):
    untrained = sa.train_actor(
        sa.load_corpus(tiny_sail), epochs=1, learning_rate=0, hidden=4, min_count=1, beam=2
    )
    path = MUSEUM.shortest_route(WEST_END, (5, 2)).poses
    assert (untrained.describe(path, MUSEUM), untrained.describe(path, MUSEUM).understood) == ("", False)
    attempt = untrained.decoding(min_confidence=0).describe(path, MUSEUM)
    assert attempt
    assert not attempt.understood


def test_only_the_places_along_a_route_are_looked_at(model):
    world = sa.random_map(1, size=60)
    route = world.shortest_route((0, 0, 0), (9, 9))
    assert model.describe(route.poses, world).understood
    assert len(world._sights) < len(world.places) / 10


@pytest.mark.parametrize("world", ["grid", "streets"])
def test_generated_instructions_are_seeded_and_can_be_walked(world):
    first, again, held_out = (
        generate_instructions(world, 150, 3, split=split) for split in ("training", "training", "test")
    )
    assert [own.text for own in first] == [own.text for own in again] != [own.text for own in held_out]
    for text, own_world, route, *_ in first + held_out:
        assert own_world.trace(route.poses).poses == route.poses
        assert set(text).isdisjoint("<>{}[]|*")


def test_training_never_draws_a_held_out_wording():
    # The training pattern "<turn> <before_thing>" could say both held-out ones.
    def drawn(split, count):
        say = Wording("halls", random.Random(0), split)
        return {say("turn_before", thing="it", side="left") for _ in range(count)}

    training = drawn("training", 1500)
    assert "turn left before arriving at it" in training
    assert training.isdisjoint(drawn("validation", 50) | drawn("test", 50))
