import itertools
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import speaker_actor as sa
from rl_core import Diverged, InputError
from rl_core.runtime.checkpoint import Checkpoint
from speaker_actor import losses
from speaker_actor.data.reading import Reader, Sentence
from speaker_actor.data.vocabulary import Vocabulary
from speaker_actor.decoding.ensemble import find_routes, find_sentences, log_likelihoods, sample_sentences
from speaker_actor.decoding.search import MARGIN, Rivalry, search
from speaker_actor.evaluation.scores import score_confidence, score_descriptions
from speaker_actor.training.train import train
from speaker_actor.worlds.floor_plan import Hall
from speaker_actor.worlds.routes import Action

TINY = {"actors": 1, "speakers": 1, "epochs": 2, "hidden": 8, "joint_steps": 3, "min_count": 1}


def asked(corpus, count=30):
    examples = corpus.examples[:count]
    return [e.text for e in examples], examples[0].world, [e.path[0] for e in examples]


def test_it_follows_landmarks_on_a_new_map(actor, corpora):
    named = sa.Corpus([e for e in corpora[1].examples if "face" in e.text or "to the" in e.text])
    assert sa.evaluate(actor, named)["sentence_accuracy"] > 0.8


def test_the_lexicon_holds_each_name_and_no_other_word(actor):
    lexicon = actor.lexicon()
    assert all(words in ([], [thing.partition(":")[2]]) for thing, words in lexicon.items())
    assert sum(map(len, lexicon.values())) >= 12


def test_what_the_speaker_says_is_followed(actor, corpora):
    results = sa.evaluate(actor, sa.Corpus(corpora[1].examples[:80]), judge=actor.decoding(beam=1))
    assert results["followed_on_long_routes"] > 0.9
    assert results["sentence_bleu"] > 0.3


def test_a_batch_equals_single_sentences_in_threads_and_after_saving(actor, corpora, tmp_path):
    texts, world, starts = asked(corpora[1])
    actor.save(tmp_path / "actor")
    loaded = pickle.loads(pickle.dumps(sa.load(tmp_path / "actor")))
    with ThreadPoolExecutor(3) as pool:
        singly = list(pool.map(loaded.follow, texts, [world] * len(texts), starts))
    assert actor.follow_all(texts, world, starts) == singly
    assert all(world.trace(route.poses) == route for route in singly)
    paths = [route.poses for route in singly[:8]]
    assert actor.describe_all(paths, world) == [loaded.describe(path, world) for path in paths]
    assert actor.follow_all([], world, []) == actor.describe_all([], world) == []


def test_decoding_step_by_step_equals_the_training_pass(actor, corpora):
    (texts, world, starts), one = asked(corpora[1], 10), actor.decoding(members=1)
    table = actor.pose_table(world)
    sentences = [actor.reader.read(text, world, start)[0] for text, start in zip(texts, starts, strict=True)]
    numbers = [table.number(world, start) for start in starts]
    found = [own[-1] for own in find_routes(one.actors, table, sentences, numbers, width=3)]
    pairs = [
        table.walk(*parts, route.symbols) for *parts, route in zip(sentences, numbers, found, strict=True)
    ]
    assert log_likelihoods(one.actors, table, pairs) == pytest.approx(
        [route.score for route in found], abs=1e-3
    )
    said = [own[-1] for own in find_sentences(one.speakers, table, pairs, width=3)]
    pairs = [
        pair.with_sentence(actor.reader.sentence_of(words.symbols))
        for pair, words in zip(pairs, said, strict=True)
    ]
    assert log_likelihoods(one.speakers, table, pairs) == pytest.approx(
        [words.score for words in said], abs=1e-3
    )


def test_the_speakers_probabilities_sum_to_one(actor, corpora):
    example, speaker = corpora[1].examples[0], actor.speakers[0]
    table = actor.pose_table(example.world)
    [sentence] = actor.reader.read(example.text, example.world, example.path[0])
    batch = table.batch(
        [table.pair(sentence, example.world, example.world.trace(example.path))], for_speaker=True
    )
    log_probs, _ = speaker(speaker.encode(batch), batch.text.words, batch.text.links)
    torch.testing.assert_close(log_probs.exp().sum(-1), torch.ones(batch.text.words.shape))


@pytest.mark.parametrize("seed", range(3))
def test_a_wide_beam_equals_brute_force(seed):
    table = torch.randn(2, 3, 3, generator=torch.Generator().manual_seed(seed)).log_softmax(-1)
    found = search(
        lambda state, last: (table[state[0], last], state),
        torch.tensor([[0, 1]]),
        2,
        end=2,
        width=64,
        longest=3,
    )
    for problem, own in enumerate(found):
        scores = {
            symbols: sum(table[problem, a, b].item() for a, b in itertools.pairwise([2, *symbols, 2]))
            for length in range(4)
            for symbols in itertools.product(range(2), repeat=length)
        }
        assert [tuple(one.symbols) for one in own[:3]] == sorted(scores, key=scores.get, reverse=True)[:3]
        assert own[0].score == pytest.approx(max(scores.values()))


def test_a_rival_loses_only_what_is_far_behind_the_best():
    # Both problems end or go on with even odds, so a sequence of n symbols scores -(n + 1) log 2.
    def step(state, last):
        return torch.full((len(last), 2), -math.log(2)), state

    rivalry = Rivalry(np.array([0, 0]), np.array([0.0, -4.0]), np.full(2, MARGIN))
    found = search(step, torch.zeros(1, 2), 2, end=1, width=64, longest=20, rivalry=rivalry)
    # The leader keeps n log 2 <= 6, and its rival n log 2 <= 6 - 4.
    assert [[len(one.symbols) for one in own] for own in found] == [list(range(9)), [0, 1, 2]]


def test_a_word_of_two_links_means_both_unless_it_is_an_own_name():
    things = ["floor:grass", "floor:yellow", "object:chair", "object:sofa"]
    links = np.array([[0, 0, 0, 0], [0.35, 0.65, 0, 0], [0, 0, 0.65, 0.35]], np.float32)
    reader = Reader(Vocabulary(["green", "chair"]), things, links, own_names=True)
    assert reader.meanings(sa.random_map(95)) == {1: {"floor:grass", "floor:yellow"}, 2: {"object:chair"}}


def test_a_later_sentence_settles_an_earlier_one(actor):
    """Both halls are blue, and only one leads to a lamp."""
    for lamp in (0, 2):
        places = {(0, 0): "", (1, 0): "", (2, 0): ""} | {(lamp, 1): "lamp"}
        halls = {((0, 0), (1, 0)): "blue", ((1, 0), (2, 0)): "blue", ((lamp, 0), (lamp, 1)): "wood"}
        world = sa.World("fork", places, {frozenset(e): Hall(f, "fish") for e, f in halls.items()})
        text = "Face the blue hall. Walk one step. Face the wood hall. Go to the lamp."
        assert actor.follow(text, world, (1, 0, 0)).best_guess.poses[-1][:2] == (lamp, 1)


@pytest.mark.parametrize("memory", ["encoder", "decoder", "both"])
def test_memory_carries_the_last_sentence(tiny_sail, memory):
    corpus = sa.load_corpus(tiny_sail)
    actor = sa.train_actor(corpus, **TINY, memory=memory)
    world, network = corpus.worlds[0], actor.actors[0]
    table = actor.pose_table(world)
    batch = table.batch([table.walk(Sentence((1, 2)), table.number(world, (0, 0, 90)), [Action.FORWARD])])
    first = network.score(batch)
    assert network.score(batch, 0 * first.memory).log_likelihoods == first.log_likelihoods
    for half, side in enumerate(("encoder", "decoder")):
        only = first.memory * (torch.arange(32) // 16 == half)
        assert (network.score(batch, only).log_likelihoods != first.log_likelihoods) == (
            memory in (side, "both")
        )


def test_following_hands_the_memory_from_one_sentence_to_the_next():
    """The second sentence is always the same, and what it means depends on the first."""
    world = sa.World("room", {(0, 0): ""}, {})
    examples = []
    for side, turn in (("left", 270), ("right", 90)):
        for number in range(8):
            poses = [(0, 0, step * turn % 360) for step in range(3)]
            examples.append(sa.Example(f"turn {side}", world, poses[:2], f"{side} {number}"))
            examples.append(sa.Example("again", world, poses[1:], f"{side} {number}"))
    settings = {"epochs": 12, "hidden": 16, "dropout": 0, "learning_rate": 0.02, "speakers": 0}
    actor = sa.train_actor(sa.Corpus(examples), **TINY | settings, memory="both")
    routes = actor.follow_all(["Turn left. Again.", "Turn right. Again."], world, [(0, 0, 0)] * 2)
    assert [route.actions for route in routes] == [[Action.LEFT] * 2, [Action.RIGHT] * 2]


@pytest.mark.parametrize("reward", ["success", pytest.param("likelihood", marks=pytest.mark.release)])
def test_rewards_alone_make_a_speaker_easier_to_follow(actor, corpora, reward, monkeypatch):
    monkeypatch.setattr("speaker_actor.training.dataset._GENERATED_MAPS", 4)
    corpus, world = corpora[0], corpora[1].worlds[0]
    fresh = sa.train_speaker(corpus, actors=0, speakers=1, epochs=1, hidden=32)
    mixed = sa.Actor(actor.vocabulary, actor.things, actor.links, actor.settings, actor.trained_on)
    mixed.networks.load_state_dict(actor.networks.state_dict())
    mixed.speakers[0].load_state_dict(fresh.speakers[0].state_dict())
    # Without the supervised loss, small batches and long steps let some seeds drift into endless sentences.
    steady = {"joint_steps": 20, "batch_size": 256, "learning_rate": 0.01}
    tuned = sa.train_joint(corpus, init=mixed, reward=reward, reward_weight=1, **steady)
    table = actor.pose_table(world)
    routes = [table.pair(Sentence(), world, route) for route in sa.random_routes(world, 300, legs=1)]

    def followed(speakers):
        torch.manual_seed(0)
        pairs = sample_sentences(speakers, actor.reader, table, routes)
        return np.exp(log_likelihoods(actor.actors, table, pairs)).mean()

    assert followed(tuned.tuned) > followed(tuned.speakers) + 0.05
    torch.testing.assert_close(tuned.actors[0].state_dict(), actor.actors[0].state_dict())


@pytest.mark.parametrize("observation", ["bag", "walls", "none"])
def test_the_thesis_observations_learn_plain_turns(corpora, observation):
    turns = sa.Corpus([e for e in corpora[0].examples if e.text in ("turn left", "turn right")])
    actor = sa.train_actor(turns, preset="paper", observation=observation, epochs=8, hidden=16)
    assert (len(actor.actors), len(actor.speakers), actor.links.any()) == (1, 0, False)
    assert actor.follow("turn left", sa.random_map(), (0, 0, 0)).actions == [Action.LEFT]


@pytest.mark.parametrize(
    ("kind", "changes"), [("joint", {"synthetic": "reinforce"}), ("actor", {"synthetic": "supervised"})]
)
def test_one_seed_gives_one_model_however_often_it_is_interrupted(
    tiny_sail, tmp_path, monkeypatch, kind, changes
):
    monkeypatch.setattr("rl_core.runtime.checkpoint.SECONDS_APART", 0)
    monkeypatch.setattr("speaker_actor.training.dataset._GENERATED_MAPS", 1)
    corpus, save = sa.load_corpus(tiny_sail), Checkpoint.save
    unbroken, other = (train(kind, corpus, seed=seed, **TINY, **changes) for seed in (1, 2))

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", save_and_stop)
    for _ in range(10):
        try:
            resumed = train(kind, corpus, seed=1, checkpoint=tmp_path / "run", resume=True, **TINY, **changes)
            break
        except KeyboardInterrupt:
            continue
    torch.testing.assert_close(resumed.networks.state_dict(), unbroken.networks.state_dict(), rtol=0, atol=0)
    assert not torch.equal(unbroken.actors[0].embedding.weight, other.actors[0].embedding.weight)


def test_a_run_does_not_resume_from_another_initial_model(tiny_sail, tmp_path, monkeypatch):
    monkeypatch.setattr("rl_core.runtime.checkpoint.SECONDS_APART", 0)
    corpus = sa.load_corpus(tiny_sail)
    first, second = (sa.train_actor(corpus, seed=seed, **TINY) for seed in (1, 2))
    sa.train_actor(corpus, init=first, epochs=1, checkpoint=tmp_path / "run")
    with pytest.raises(InputError, match="differs in data"):
        sa.train_actor(corpus, init=second, epochs=1, checkpoint=tmp_path / "run", resume=True)


def test_a_loss_that_is_not_a_number_leaves_a_model(tiny_sail, monkeypatch):
    factors = itertools.chain([1] * 3, itertools.repeat(math.nan))
    monkeypatch.setattr(
        "speaker_actor.training.trainer.supervised_loss",
        lambda *given: next(factors) * losses.supervised_loss(*given),
    )
    with pytest.raises(Diverged) as stop:
        sa.train_actor(sa.load_corpus(tiny_sail), **TINY)
    assert all(weights.isfinite().all() for weights in stop.value.model.networks.parameters())


def test_fine_tuning_adds_things_and_keeps_the_old(actor, examples):
    office = sa.load_corpus(examples / "office.jsonl")
    tuned = sa.train_actor(office, init=actor, synonyms={"printer": ["copier"], "desk": ["desk"]}, epochs=2)
    assert tuned.lexicon()["object:printer"][-1] == "copier"
    assert tuned.lexicon()["floor:blue"] == ["blue"]
    assert tuned.follow("go to the copier", office.worlds[0], (0, 0, 90)).poses[-1] == (2, 0, 90)
    for wrong, cause in (
        ({"hidden": 5}, "cannot change hidden"),
        ({"synonyms": {"oven": ["a"]}}, "on no map"),
    ):
        with pytest.raises(InputError, match=cause):
            sa.train_actor(office, init=actor, **wrong)


def test_scores_by_hand(tiny_sail):
    class Turner:
        """Turns right once for each sentence, whatever it says."""

        actors, speakers, trained_on = [None], [], {"maps": ["Tee"], "sentences": 2}

        def follow_sentences(self, paragraphs, world, starts):
            ends = [
                (x, y, (degrees + 90 * len(own)) % 360)
                for own, (x, y, degrees) in zip(paragraphs, starts, strict=True)
            ]
            routes = [world.trace(path) for path in zip(starts, ends, strict=True)]
            return [sa.Followed(own.poses, own.actions, 1.0, None, own, [], []) for own in routes]

    world = sa.load_map(tiny_sail / "map-tee.xml")
    paths = {
        "a": [[(0, 0, -1), (0, 0, 90)], [(0, 0, 90), (0, 0, 0)]],  # right from 0°; wrong heading, right place
        "b": [[(1, 0, -1)], [(1, 0, 90), (2, 0, 90)]],  # any heading is right; wrong place
    }
    corpus = sa.Corpus([sa.Example("go on", world, path, name) for name in paths for path in paths[name]])
    results = sa.evaluate(Turner(), corpus)
    assert (results["sentence_accuracy"], results["paragraph_accuracy"]) == (2 / 4, 1 / 2)
    assert results["maps_seen_in_training"] == ["Tee"]
    # "go" has all its words right and half the length; "go go" has one of two words, and a smoothed pair.
    scores = score_descriptions(["Go on.", "go", "go go", "stop"], corpus.examples, None)
    assert scores["sentence_bleu"] == pytest.approx((1 + math.exp(-1) + math.sqrt(1 / 2 * 1 / 2) + 0) / 4)
    assert scores["repeats_a_word"] == 1 / 4


def test_confidence_scores_by_hand():
    scores = score_confidence([True, False, True, False], [0.95, 0.95, 0.65, 0.25], [True, True, True, False])
    # The three bins are off by 1.9 - 1, by 1 - 0.65 and by 0.25.
    assert scores == pytest.approx(
        {
            "understood": 3 / 4,
            "wrong_without_warning": 1 / 4,
            "accuracy_of_surest_70": 2 / 3,
            "calibration_error": 1.5 / 4,
        }
    )


def test_a_model_with_both_sides_is_scored_as_both_and_is_calibrated(actor, corpora):
    results = sa.evaluate(actor, sa.Corpus(corpora[1].examples[:120]))
    assert results["sentence_bleu"] > 0.3
    assert results["accuracy_of_surest_70"] >= results["sentence_accuracy"] > 0.8
    assert results["calibration_error"] < 0.1
    assert not actor.follow("purple monkey dishwasher", corpora[1].worlds[0], (0, 0, 0)).understood


@pytest.mark.parametrize(
    ("text", "start", "cause"),
    [
        ("...", (0, 0, 0), "no words"),
        ("go " * 201, (0, 0, 0), "200 words at most"),
        ("go. " * 1001, (0, 0, 0), "1,000 sentences at most"),
        ("go", (9, 9, 0), "not a place"),
    ],
)
def test_wrong_requests_are_named(actor, text, start, cause):
    with pytest.raises(InputError, match=cause):
        actor.follow(text, sa.random_map(), start)
