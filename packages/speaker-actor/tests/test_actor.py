import json

import pytest
import torch

import speaker_actor as sa
from rl_core import InputError
from speaker_actor.actor import padded
from speaker_actor.world import Action


@pytest.fixture(scope="module")
def corpora():
    corpus = sa.random_corpus(maps=7, paragraphs=50)
    return corpus.split(corpus.maps[0])


@pytest.fixture(scope="module")
def actor(corpora):
    return sa.train_actor(corpora[0], epochs=20, hidden=48, dropout=0.1)


def test_it_follows_landmarks_on_a_new_map(actor, corpora):
    named = sa.Corpus([e for e in corpora[1].examples if "face" in e.text or "to the" in e.text])
    assert sa.evaluate(actor, named)["sentence_accuracy"] > 0.7
    assert "blue" in actor.lexicon()["floor:blue"]


def test_a_batch_equals_single_sentences_and_survives_saving(actor, corpora, tmp_path):
    examples = corpora[1].examples[:40]
    world, texts, starts = examples[0].world, [e.text for e in examples], [e.path[0] for e in examples]
    actor.save(tmp_path / "actor")
    loaded = sa.load(tmp_path / "actor")
    singly = [loaded.follow(text, world, start) for text, start in zip(texts, starts, strict=True)]
    assert actor.follow_all(texts, world, starts) == singly
    assert all(world.trace(route.poses) == route for route in singly)


def test_walking_step_by_step_equals_the_training_pass(actor, corpora):
    example = max(corpora[1].examples, key=lambda example: len(example.path))
    route, view = actor.follow(example.text, example.world, example.path[0]), actor.view(example.world)
    words, poses = actor.vocabulary.encode(example.text), [view.numbers[pose] for pose in route.poses]
    seen = (torch.from_numpy(table[poses])[:, None] for table in (view.geometry, view.relations))
    sentence = actor.network.read(padded([[*words, 5, 5]]), torch.tensor([len(words)]))
    scores = actor.network(sentence, *seen, padded([[Action.STOP, *route.actions]]))[0][:, 0]
    scores = scores.masked_fill(torch.from_numpy(view.successors[poses] < 0), -torch.inf)
    assert len(route.actions) > 2
    assert scores.argmax(1).tolist() == [*route.actions, Action.STOP]


def test_one_seed_gives_one_actor(tiny_sail):
    corpus = sa.load_corpus(tiny_sail)
    first, again, other = (
        sa.train_actor(corpus, seed=seed, epochs=2).network.state_dict() for seed in (1, 1, 2)
    )
    torch.testing.assert_close(first, again, rtol=0, atol=0)
    assert not torch.equal(first["embedding.weight"], other["embedding.weight"])


def test_scores_by_hand(tiny_sail):
    class Turner:
        """Turns right once, whatever it is told."""

        trained_on = {"maps": ["Tee"]}  # noqa: RUF012

        def follow_all(self, texts, world, starts):
            return [world.trace([start, world.move(start, Action.RIGHT)]) for start in starts]

    world = sa.load_map(tiny_sail / "map-tee.xml")
    paths = {
        "a": [[(0, 0, -1), (0, 0, 90)], [(0, 0, 90), (0, 0, 0)]],  # right from 0°; wrong heading, right place
        "b": [[(1, 0, -1)], [(1, 0, 90), (2, 0, 90)]],  # any heading is right; wrong place
    }
    corpus = sa.Corpus([sa.Example("go", world, path, name) for name in paths for path in paths[name]])
    results = sa.evaluate(Turner(), corpus)
    assert (results["sentence_accuracy"], results["paragraph_accuracy"]) == (2 / 4, 1 / 2)
    assert results["maps_seen_in_training"] == ["Tee"]


@pytest.mark.parametrize(
    ("text", "start", "cause"),
    [
        ("...", (0, 0, 0), "no words"),
        ("go " * 201, (0, 0, 0), "200 words at most"),
        ("go", (9, 9, 0), "not a place"),
    ],
)
def test_wrong_requests_are_named(actor, text, start, cause):
    with pytest.raises(InputError, match=cause):
        actor.follow(text, sa.random_map(), start)


def test_the_commands(run_tool, tiny_sail, tmp_path):
    model, flags = tmp_path / "actor", ["--test-map", "twin", "--min-count", 1, "--epochs", 100]
    run_tool("speaker-actor", "train", "actor", tiny_sail, "--out", model, *flags)
    results = json.loads(run_tool("speaker-actor", "evaluate", model, tiny_sail, "--json").stdout)
    assert (results["sentence_accuracy"], results["sentences"], results["maps_seen_in_training"]) == (
        1,
        2,
        [],
    )
    where = ["--map", tiny_sail / "map-twin.xml", "--start", "0,0,90", "--json"]
    done = run_tool("speaker-actor", "follow", model, "Walk once à droite, please", *where)
    assert json.loads(done.stdout)["poses"] == [[0, 0, 90], [1, 0, 90], [1, 0, 180]]
    assert done.stderr == "unknown words: please\n"
    missing = run_tool("speaker-actor", "evaluate", model, tmp_path / "absent", status=2)
    assert "SingleSentence.xml: No such file" in missing.stderr
