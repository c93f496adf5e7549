import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import speaker_actor as sa
from rl_core import InputError
from speaker_actor.data.reading import Sentence
from speaker_actor.data.vocabulary import join_sentences, split_sentences, tokenize
from speaker_actor.nn.pose_table import PoseTable
from speaker_actor.worlds.features import AHEAD, BEHIND, HERE, LEFT, PASSED, RIGHT, TOUCHING
from speaker_actor.worlds.floor_plan import STEPS
from speaker_actor.worlds.protocol import things_in
from speaker_actor.worlds.routes import Action

F, L, R = Action.FORWARD, Action.LEFT, Action.RIGHT


@pytest.fixture
def tee(tiny_sail):
    return sa.load_map(tiny_sail / "map-tee.xml")


def table_of(world, things=None, observation="grounded"):
    return PoseTable(
        world.layout, things or things_in([world]), sa.Settings(observation=observation).resolved("actor")
    )


def relations_at(world, pose):
    table = table_of(world)
    return table.relations([[table.number(world, pose)]], [table.things], signposts=False)[0]


def test_signposts_by_hand(tee):
    towards_lamp = [tee.signpost((1, 0, degrees), "object:lamp") for degrees in (0, 90, 180, 270)]
    assert towards_lamp == [BEHIND, RIGHT, AHEAD, LEFT]
    assert tee.signpost((2, 0, 270), "object:lamp") == AHEAD
    assert tee.signpost((1, 1, 0), "object:lamp") is tee.signpost((0, 0, 0), "object:oven") is None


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
    start = tee.possible_poses((0, 0, -1))[heading // 90]
    route = tee.trace([start, (0, 0, 90), (1, 0, 90)])
    assert route.actions == [*turns, F]
    assert (route.poses[0], route.poses[-1]) == ((0, 0, heading), (1, 0, 90))


def test_relations_by_hand(tee):
    things = things_in([tee])

    def ahead(pose, thing):
        return relations_at(tee, pose)[things.index(thing), :6].tolist()

    # (adjacent, in sight, 1 / distance), then the same for crossing halls.
    assert ahead((0, 0, 90), "object:sofa") == [0, 1, 0.5, 0, 0, 0]
    assert ahead((0, 0, 90), "floor:wood") == [0, 0, 0, 1, 1, 1]
    assert ahead((0, 0, 90), "object:lamp") == [0] * 6
    # Facing the lamp from the junction, the sofa is one step to the left, the fourth direction.
    assert relations_at(tee, (1, 0, 180))[things.index("object:sofa"), 18:21].tolist() == [
        1,
        1,
        1,
    ]
    here = relations_at(tee, (2, 0, 0))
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
    for x, y in world.places:
        for degrees in STEPS:
            assert world.look((x, y, degrees))[:3] == turned.look((*turn((x, y)), (degrees + 90) % 360))[:3]


@pytest.mark.parametrize("seed", range(4))
def test_generated_maps_are_connected(seed):
    world, reached = sa.random_map(seed), {(0, 0)}
    for _ in world.objects:
        reached |= {
            place for start in reached for degrees in STEPS for _, place in world.sight(start, degrees)
        }
    assert reached == set(world.objects)


def test_shortest_routes_and_their_legs(tee):
    route = tee.shortest_route((0, 0, 0), (1, 1, 0))
    assert route.actions == [R, F, R, F, R, R]
    assert [leg.actions for leg in route.legs()] == [[R, F], [R, F, R, R]]
    assert tee.shortest_route((0, 0, 0), (0, 0)).legs() == [sa.Route([(0, 0, 0)], [])]
    with pytest.raises(InputError, match="no halls lead"):
        sa.World("apart", {(0, 0): "", (1, 0): ""}, {}).shortest_route((0, 0, 0), (1, 0))


def test_roles_by_hand(tee):
    things = things_in([tee])
    table = table_of(tee)
    [parts] = table.roles([table.pair(Sentence(), tee, tee.shortest_route((0, 0, 0), (2, 0, 180)))])
    marked = [relations_at(tee, pose) for pose in ((0, 0, 0), (0, 0, 90), (2, 0, 90), (2, 0, 180))]
    np.testing.assert_array_equal(parts[:, :PASSED], np.concatenate(marked, 1))
    along = dict(zip(things, parts[:, PASSED:].tolist(), strict=True))
    assert (along["floor:blue"], along["floor:wood"], along["object:lamp"]) == (
        [0, 1, 1],
        [0, 1, 0],
        [0, 0, 0],
    )
    assert along["object:sofa"][0] == 1


def test_the_thesis_observations(tee):
    def at_junction(observation):
        table = table_of(tee, ["object:lamp", "object:sofa"], observation)
        return list(table.row(table.number(tee, (1, 0, 90))).features)

    # Open ahead and to the right; the lamp is to the right, and the sofa ahead.
    assert at_junction("bag") == [1, 1, 0, 0, 1, 0, 1, 0, 0]
    assert at_junction("walls") == [1, 1, 0]
    assert at_junction("none") == []


@pytest.mark.parametrize(
    "generate",
    [
        lambda seed: sa.random_map(seed).objects,
        lambda seed: sa.random_routes(sa.random_map(), 3, seed),
        lambda seed: [example.path for example in sa.random_corpus(1, 2, seed).examples],
    ],
)
def test_seeds_that_differ_generate_what_differs(generate):
    seeds = [0, 1, 2, 2**32, 2**32 + 1]
    assert len({repr(generate(seed)) for seed in seeds}) == len(seeds)
    assert generate(np.int64(1)) == generate(1)
    # Python's generator would take it for 1.
    with pytest.raises(InputError, match="seed must be"):
        generate(-1)


def test_the_environment(tiny_sail):
    env = sa.FollowingEnv(sa.load_corpus(tiny_sail), "rgb_array")
    check_env(env, skip_render_check=True)
    for actions, reward in (([F, R], 1), ([F], 0), ([L, F, R, F, R], 1)):
        _, info = env.reset(options={"example": 1})
        assert (info["pose"], info["action_mask"].tolist()) == ((0, 0, 90), [1, 1, 1, 1])
        assert [env.step(action)[1:3] for action in [*actions, 3]][-1] == (reward, True)
    at_the_end = env.render()
    env.reset(options={"example": 1})
    assert env.render().shape == at_the_end.shape
    assert (env.render() != at_the_end).any()


def test_sentences():
    assert split_sentences("Go left.  Walk 2.5 steps!\n... 左转。直走") == [
        "Go left.",
        "Walk 2.5 steps!",
        "左转。",
        "直走",
    ]
    assert join_sentences([["go", "left"], ["左", "转", "3", "步"]]) == "go left. 左转3步"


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
