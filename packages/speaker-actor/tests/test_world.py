import numpy as np
import pytest

import speaker_actor as sa
from speaker_actor.lexicon import link_strengths
from speaker_actor.observation import HERE, TOUCHING, View, things_in
from speaker_actor.vocabulary import tokenize
from speaker_actor.world import STEPS, Action

F, L, R = Action.FORWARD, Action.LEFT, Action.RIGHT


@pytest.fixture
def tee(tiny_sail):
    return sa.load_map(tiny_sail / "map-tee.xml")


def test_moves(tee):
    assert [tee.move((1, 0, 180), action) for action in Action] == [
        (1, 1, 180),
        (1, 0, 90),
        (1, 0, 270),
        (1, 0, 180),
    ]
    assert tee.move((1, 0, 0), F) is None


@pytest.mark.parametrize(("heading", "turns"), [(0, [R]), (90, []), (180, [L]), (270, [R, R])])
def test_an_unknown_heading_becomes_turns(tee, heading, turns):
    route = tee.trace([(0, 0, -1), (0, 0, 90), (1, 0, 90)], heading)
    assert route.actions == [*turns, F]
    assert (route.poses[0], route.poses[-1]) == ((0, 0, heading), (1, 0, 90))


def test_relations_by_hand(tee):
    things = things_in([tee])
    view = View(tee, things)

    def ahead(pose, thing):
        return view.relations[view.numbers[pose], things.index(thing), :6].tolist()

    # (adjacent, in sight, 1 / distance), then the same for crossing halls.
    assert ahead((0, 0, 90), "object:sofa") == [0, 1, 0.5, 0, 0, 0]
    assert ahead((0, 0, 90), "floor:wood") == [0, 0, 0, 1, 1, 1]
    assert ahead((0, 0, 90), "object:lamp") == [0] * 6
    # Facing the lamp from the junction, the sofa is one step to the left, the fourth direction.
    assert view.relations[view.numbers[1, 0, 180], things.index("object:sofa"), 18:21].tolist() == [1, 1, 1]
    here = view.relations[view.numbers[2, 0, 0]]
    assert [things[row] for row in np.flatnonzero(here[:, HERE])] == ["object:sofa"]
    assert [things[row] for row in np.flatnonzero(here[:, TOUCHING])] == ["floor:blue", "picture:fish"]


@pytest.mark.parametrize("seed", range(4))
def test_a_turned_map_looks_the_same(seed):
    world = sa.random_map(seed, size=4)

    def turn(place):
        return -place[1], place[0]

    objects = {turn(place): item for place, item in world.objects.items()}
    turned = sa.World(
        "turned", objects, {frozenset(map(turn, ends)): hall for ends, hall in world.halls.items()}
    )
    first, second = (View(each, things_in([world])) for each in (world, turned))
    order = [second.numbers[*turn((x, y)), (degrees + 90) % 360] for x, y, degrees in first.poses]
    np.testing.assert_array_equal(first.geometry, second.geometry[order])
    np.testing.assert_array_equal(first.relations, second.relations[order])


@pytest.mark.parametrize("seed", range(4))
def test_generated_maps_are_connected(seed):
    world, reached = sa.random_map(seed), {(0, 0)}
    for _ in world.objects:
        reached |= {
            place for start in reached for degrees in STEPS for _, place in world.sight(start, degrees)
        }
    assert reached == set(world.objects)


def test_a_word_is_linked_to_the_thing_that_always_comes_with_it():
    # Thing 0 is on 20 of 100 routes, exactly those with word 1. Word 2 and thing 1 are unrelated.
    sentences = [[1, 2] if route < 20 else [2] for route in range(100)]
    salient = np.array([[route < 20, route % 2] for route in range(100)], bool)
    strengths = link_strengths(sentences, salient, ["map"] * 100, 3)
    # No absence against 16 expected, with a prior of two.
    np.testing.assert_allclose(strengths, [[0, 0], [1 - 2 / 18, 0], [0, 0]])


def test_words():
    assert tokenize("Turn LEFT,then ２x… cre\u0300me 左转") == [
        "turn",
        "left",
        "then",
        "2x",
        "crème",
        "左",
        "转",
    ]
