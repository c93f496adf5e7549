import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from backtrack_parser import Parser, Sentence, Settings, evaluate, train
from backtrack_parser.decoding import Trajectory
from backtrack_parser.io.vectors import read_vectors
from backtrack_parser.network import action_loss
from backtrack_parser.settings import resolve
from rl_core import InputError


@pytest.mark.parametrize("regime", ["sl", "rl", "rlb"])
@pytest.mark.parametrize(
    ("machine", "measures"), [("tagger", ["upos"]), ("parser", ["las"]), ("tagparser", ["upos", "las"])]
)
def test_every_machine_learns_in_every_regime(machine, measures, regime, treebank, unseen, small):
    parser = train(treebank, settings=small(machine=machine, regime=regime, lookahead=2))
    scores = evaluate(parser, unseen)
    assert [name for name in ("upos", "las") if name in scores] == measures
    assert all(scores[name] > 90 for name in measures)
    assert ("back_statistics" in scores) == (regime == "rlb")


def test_back_pays_where_words_are_ambiguous(parser, treebank, unseen, small):
    with_back, without = (
        evaluate(parser, unseen),
        evaluate(train(treebank, settings=small(regime="rl")), unseen),
    )
    assert with_back["las"] > without["las"] + 2
    assert 0 == without["backs"] < with_back["backs"] < with_back["words"] / 2
    statistics = with_back["back_statistics"]
    assert statistics["error_to_correct"] > 2 * statistics["correct_to_error"]


def test_pure_q_learning_learns_and_always_back_always_does(treebank, unseen, small):
    paper = train(treebank, settings=small(preset="paper", always_back=True, epochs=12))
    scores = evaluate(paper, unseen)
    assert scores["uas"] > 80
    assert scores["backs"] == scores["words"]


def test_losses_match_a_hand_calculation():
    inf = math.inf
    # A move that costs 1, then a choice whose BACK earns 0.7; a new sentence begins with a free move.
    costs = np.array([[0, inf, 1, 0, inf, inf], [inf] * 4 + [-0.7, 0], [0, inf, 1, 1, inf, inf]], np.float32)
    trace = Trajectory(np.array([(0, 2), (0, 4), (9, 0)], [("start", int), ("action", int)]), None, costs)
    q = torch.zeros(3, 6)
    q[1, 4], q[1, 0], q[2, 0] = 0.5, 9, 0.1
    paper = resolve(Settings(preset="paper"), training_words=100)
    assert action_loss(q, trace, paper).item() == pytest.approx(abs(-1 + 0.9 * 0.5) + (0.7 - 0.5) + 0.1)
    # Two of the three legal moves are free, and all look alike.
    first = Trajectory(trace.steps[:1], None, costs[:1])
    assert action_loss(q[:1], first, replace(paper, regime="sl")).item() == pytest.approx(-math.log(2 / 3))


def test_a_seed_fixes_the_weights(treebank, small):
    first, again, other = (
        train(treebank[:100], settings=small(epochs=2, seed=seed)).model for seed in (0, 0, 1)
    )
    assert (first.weights.projection == again.weights.projection).all()
    assert (first.encoder.embeddings == again.encoder.embeddings).all()
    assert (first.weights.projection != other.weights.projection).any()


def test_a_part_is_held_out_only_without_dev(parser, treebank, unseen, small):
    assert (parser.info["trained_on"]["sentences"], parser.info["trained_on"]["dev_sentences"]) == (665, 35)
    given = train(treebank[:50], unseen, small(epochs=1))
    assert given.info["trained_on"]["sentences"] == 50
    assert given.info["dev_scores"]["las"] == evaluate(given, unseen)["las"]


def test_fine_tuning_learns_new_labels_and_keeps_what_it_knew(parser, treebank, unseen):
    def renamed(sentences):
        tags, labels = {"PUNCT": "STOP"}, {"punct": "a:stop"}
        return [
            replace(s, upos=[tags.get(x, x) for x in s.upos], deprels=[labels.get(x, x) for x in s.deprels])
            for s in sentences
        ]

    before, few = evaluate(parser, unseen)["las"], renamed(treebank[:60])
    tuned = train(few, init=parser)
    scratch = train(few, settings=Settings(**tuned.info["settings"]))
    assert tuned.parse([unseen[0].words])[0].deprels[-1] == "a:stop"
    assert evaluate(tuned, renamed(unseen))["las"] > max(
        before - 3, evaluate(scratch, renamed(unseen))["las"]
    )
    assert evaluate(parser, unseen)["las"] == before
    with pytest.raises(InputError, match="cannot change machine"):
        train(few, settings=Settings(machine="tagger"), init=parser)


def test_pretrained_vectors_reach_words_that_training_never_met(tmp_path, small):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefgh"), 9)) for _ in range(1_200)]
    tags = rng.choice(["NOUN", "VERB"], len(words)).tolist()
    lines = [
        f"{word} {rng.normal():.3f} {2 * (tag == 'NOUN')}\n" for word, tag in zip(words, tags, strict=True)
    ]
    (path := tmp_path / "words.vec").write_text("".join(["1200 2\n", *lines]))
    sentences = [Sentence([word], [tag]) for word, tag in zip(words, tags, strict=True)]
    settings = small(machine="tagger", regime="sl", epochs=60)
    assert evaluate(train(sentences[:1000], settings=settings, vectors=path), sentences[1000:])["upos"] > 90
    assert evaluate(train(sentences[:1000], settings=settings), sentences[1000:])["upos"] < 70


@pytest.mark.parametrize(
    ("line", "cause"), [("b 1", "2 numbers"), ("b 1 x", "numbers"), ("b 1 nan", "finite")]
)
def test_a_bad_vector_is_reported_with_its_line(tmp_path, line, cause):
    (path := tmp_path / "words.vec").write_text(f"a 1 2\n\n{line}\n")
    with pytest.raises(InputError, match=f"line 3: .*{cause}"):
        read_vectors(path)


def test_resuming_with_other_files_is_refused(treebank, unseen, parser, small, tmp_path, monkeypatch):
    monkeypatch.setattr("rl_core.runtime.checkpoint.SECONDS_APART", 0)
    (tmp_path / "a.vec").write_text("the 1 2\nman 3 1\n")
    (tmp_path / "b.vec").write_text("the 1 2\nman 0 9\n")
    same = {"dev": unseen[:5], "init": parser, "vectors": tmp_path / "a.vec"}
    weights = parser.model.weights
    others = {
        "dev": [replace(sentence, upos=sentence.upos[::-1]) for sentence in unseen[:5]],
        "init": Parser(replace(parser.model, weights=weights._replace(symbols=2 * weights.symbols))),
        "vectors": tmp_path / "b.vec",
    }

    def run(**files):
        return train(
            treebank[:20], settings=Settings(epochs=2), checkpoint=tmp_path / "run", resume=True, **files
        )

    unbroken = run(**same)
    for name, other in others.items():
        with pytest.raises(InputError, match=f"differs in {name}"):
            run(**same | {name: other})
    assert (run(**same).model.weights.output == unbroken.model.weights.output).all()


@pytest.mark.parametrize("wrong", [{"lookahead": 4}, {"regime": "ppo"}, {"backs": 0}, {"back_price": -1}])
def test_wrong_settings_are_refused(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        Settings(**wrong)
