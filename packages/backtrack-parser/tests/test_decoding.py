import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import conllu
import numpy as np
import pytest
import torch
from torch.nn import functional

from backtrack_parser import Parser, Sentence, evaluate, train
from backtrack_parser import transitions as t
from backtrack_parser.decoding import decode
from backtrack_parser.decoding.policy import (
    first_label_row,
    label_arc,
    new_workspace,
    reset_sums,
    score_actions,
    softmax_at,
)
from backtrack_parser.model.inference import prepare
from backtrack_parser.network import Network
from backtrack_parser.network.row_sums import sum_rows
from backtrack_parser.trees.constraints import Constraints
from rl_core import InputError


def altered(parser, **rules):
    model = parser.model
    return Parser(replace(model, layout=replace(model.layout, rules=model.layout.rules._replace(**rules))))


def unconstrained(parser):
    layout = parser.model.layout
    inventory = replace(layout.inventory, constraints=Constraints())
    return Parser(replace(parser.model, layout=replace(layout, inventory=inventory)))


def scrambled(parser, seed):
    rng, model = np.random.default_rng(seed), parser.model
    noise = {
        name: rng.normal(0, 0.2, getattr(model.weights, name).shape).astype("f4")
        for name in ("symbols", "output")
    }
    return Parser(replace(model, weights=model.weights._replace(**noise)))


def take(state, rules, policy, work, action, certainty):
    label, lift, label_certainty = label_arc(state, policy, work, action)
    t.apply(state, rules, action, label, lift, certainty, label_certainty)


def trajectory_of(parser, sentence, gold=None, **options):
    batch, policy = prepare(parser.model, [sentence])
    layout = parser.model.layout
    gold = layout.inventory.encode([sentence], True) if gold is None else gold
    return decode(batch, layout.rules, policy, gold, **options)[1]


def test_torch_and_the_kernel_give_the_same_scores(parser, unseen):
    model, (batch, policy) = parser.model, prepare(parser.model, unseen[:1])
    network = Network(model.layout, 16, 32, 0, torch.Generator())
    network.load_weights(model.weights)
    table = network.project(torch.tensor(model.encoder.encode([unseen[0].words]).vectors))
    state, work, rules, compared = t.new_state(50), new_workspace(policy), model.layout.rules, 0
    t.start(state, rules, batch.tokens, batch.tags)
    reset_sums(policy, work)
    while state.registers[0]["phase"] != t.DONE:
        first, last, best = score_actions(state, rules, policy, work)
        take(state, rules, policy, work, best, 0.9)
        if last - first > 1:
            hidden = network(table, work.rows[None])
            expected = torch.cat([network.action_scores(hidden)[0], network.label_scores(hidden)[0]])
            indices = [index for index in range(first, last) if work.scores[index] > -np.inf]
            if best == t.LEFT:
                indices += range(policy.n_actions, policy.n_actions + policy.n_labels)
            np.testing.assert_allclose(work.scores[indices], expected.detach()[indices], atol=0.05)
            compared += 1
    assert compared > 10


def test_row_sums_and_their_gradients_equal_embedding_bag():
    rng = np.random.default_rng(0)
    tables = [torch.tensor(rng.normal(size=(n, 5)), dtype=torch.float32, requires_grad=True) for n in (3, 4)]
    rows = [rng.integers(3, size=(40, n), dtype=np.int32) for n in (2, 3)]
    ours = sum_rows(*tables, *rows)
    theirs = sum(
        functional.embedding_bag(torch.tensor(r), w, mode="sum") for r, w in zip(rows, tables, strict=True)
    )
    torch.testing.assert_close(ours, theirs)
    gradients = [torch.autograd.grad(sums.sin().sum(), tables) for sums in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_a_probability_is_the_softmax():
    scores = np.log(np.array([9, 1, 3, 1e-30, 4], np.float32))
    assert softmax_at(scores, 1, 5, 2) == pytest.approx(3 / 8)


@pytest.mark.parametrize("lookahead", [0, 1, 2])
def test_no_decision_depends_on_a_word_not_yet_seen(parser, unseen, lookahead):
    model, diverged = (
        altered(scrambled(parser, lookahead), lookahead=lookahead, reach=2, waits=lookahead == 1),
        0,
    )
    for sentence, other in zip(unseen[:40], unseen[40:], strict=False):
        # Both go on differently, and for different lengths, after the fourth word.
        changed = Sentence(sentence.words[:4] + other.words)
        gold = np.zeros(len(changed.words), parser.model.layout.inventory.encode([], False).dtype)
        ours, theirs = trajectory_of(model, sentence).steps, trajectory_of(model, changed, gold).steps
        blind = np.argmax(ours["position"] + lookahead > 4)
        assert ours[:blind].tolist() == theirs[:blind].tolist()
        diverged += ours[: blind + 6].tolist() != theirs[: blind + 6].tolist()
    assert diverged


def test_no_decision_depends_on_gold_columns(parser, unseen):
    bare = parser.parse([sentence.words for sentence in unseen])
    assert parser.parse(unseen) == bare
    for sentence, parsed in zip(unseen[:30], bare, strict=False):
        gold = parser.model.layout.inventory.encode([sentence], True)
        steps = trajectory_of(parser, sentence).steps
        assert steps.tolist() == trajectory_of(parser, sentence, np.zeros_like(gold)).steps.tolist()
        assert len(steps) == parsed.actions


def test_a_trajectory_longer_than_expected_is_complete(parser, unseen):
    restless = altered(parser, backs=4, trust=1.0, back_bias=1e6)
    [parsed] = restless.parse(unseen[:1])
    assert len(trajectory_of(restless, unseen[0]).steps) == parsed.actions > 15 * len(parsed.words)


def test_exploration_is_uniform_over_the_legal_actions(parser, unseen):
    draws = np.random.default_rng(0).integers(1, 97, 10_007, dtype=np.int32)
    doubting = altered(unconstrained(parser), trust=1.0)
    traces = [
        trajectory_of(doubting, sentence, exploration=np.roll(draws, 97 * n))
        for n, sentence in enumerate(unseen)
    ]
    actions = np.concatenate([trace.steps["action"] for trace in traces])
    legal = np.concatenate([np.isfinite(trace.costs) for trace in traces])
    assert legal[np.arange(len(actions)), actions].all()
    np.testing.assert_allclose(np.bincount(actions), (legal / legal.sum(1, keepdims=True)).sum(0), rtol=0.15)


@pytest.mark.parametrize("beam", [1, 4])
def test_any_weights_give_one_tree(parser, beam, is_tree):
    rng = np.random.default_rng(0)
    sentences = [list(rng.choice(["the", "old", "man", "?", "", "a\nb", "İ"], n)) for n in range(1, 40)]
    for seed in range(4):
        for parsed in scrambled(parser, seed).parse(sentences, beam=beam):
            assert is_tree(parsed.heads)
            assert [label == "root" for label in parsed.deprels] == [head == 0 for head in parsed.heads]


def likely_analyses(state, rules, policy, work, total=0.0):
    """Yield every analysis with a probability above e⁻⁶."""
    if state.registers[0]["phase"] == t.DONE:
        yield total, state.words["head"][1:5].tolist(), state.words["tag"][1:5].tolist()
        return
    first, last, _ = score_actions(state, rules, policy, work)
    for action, log in enumerate(torch.tensor(work.scores[first:last]).log_softmax(0).tolist(), first):
        labels = [(0, 0.0)]
        if action in (t.LEFT, t.RIGHT):
            score_actions(state, rules, policy, work)
            label_arc(state, policy, work, action)
            scores = work.scores[first_label_row(policy, action) :][: policy.n_labels]
            labels = list(enumerate(torch.tensor(scores).log_softmax(0).tolist(), 1))
        for label, label_log in labels:
            if total + log + label_log > -6:
                copy = t.State(*(array.copy() for array in state))
                t.apply(copy, rules, action, label, 0, np.exp(log), np.exp(label_log))
                yield from likely_analyses(copy, rules, policy, work, total + log + label_log)


def test_a_wide_beam_finds_the_most_probable_analysis(parser, unseen):
    plain, improved = altered(unconstrained(parser), backs=0), 0
    for sentence in unseen[:20]:
        words = sentence.words[:-5:-1]  # Backwards, to make the model unsure.
        batch, policy = prepare(plain.model, [Sentence(words)])
        state, work, rules = t.new_state(4), new_workspace(policy), plain.model.layout.rules
        t.start(state, rules, batch.tokens, batch.tags)
        reset_sums(policy, work)
        _, heads, tags = max(likely_analyses(state, rules, policy, work))
        [found] = plain.parse([words], beam=64)
        assert (found.heads, found.upos) == (heads, plain.model.layout.inventory.tag_names[tags].tolist())
        improved += [found] != plain.parse([words])
    assert improved


def test_a_second_reading_repeats_trusted_decisions_without_the_network(parser, unseen):
    def decisions(trust):
        model = altered(parser, trust=trust, back_bias=1e6)
        steps = np.concatenate([trajectory_of(model, sentence).steps for sentence in unseen])
        return steps["decided"].mean(), evaluate(model, unseen)["las"]

    (few, skimmed), (many, reread) = decisions(0.99), decisions(1.0)
    assert few < many - 0.05
    assert skimmed == pytest.approx(reread, abs=1)


def test_a_sentence_is_parsed_alike_alone_in_a_batch_in_threads_and_after_pickling(parser, unseen):
    together = parser.parse(unseen * 16)
    with ThreadPoolExecutor(3) as pool:
        assert [parsed for [parsed] in pool.map(lambda s: parser.parse([s]), unseen)] * 16 == together
    assert pickle.loads(pickle.dumps(parser)).parse(unseen) * 16 == together


def test_long_empty_and_tokenlist_sentences(parser, unseen):
    words = [word for sentence in unseen * 5 for word in sentence.words][:10_000]
    tokens = conllu.TokenList([{"id": n, "form": form} for n, form in enumerate(unseen[0].words, 1)])
    long, empty, listed, complete = parser.parse([words, [], tokens, unseen[0].to_tokenlist()])
    assert (len(long.heads), long.heads.count(0)) == (10_000, 1)
    assert (empty.heads, empty.to_conllu(), parser.parse([])) == ([], "", [])
    assert [listed] == [complete] == parser.parse([unseen[0].words])
    assert [token["head"] for token in listed.to_tokenlist()] == listed.heads


@pytest.mark.parametrize(
    ("sentences", "cause"),
    [
        (["one", "sentence"], "list of words"),
        ([[1]], "string"),
        ([["a", ["b"]]], "string"),
        ([["a"] * 20_001], "limit"),
    ],
)
def test_wrong_arguments_are_refused(parser, sentences, cause):
    with pytest.raises(InputError, match=cause):
        parser.parse(sentences)


def test_confidences_estimate_accuracy(treebank, unseen, small):
    parser = train(treebank, settings=small(regime="sl"))
    greedy = parser.parse(unseen)
    right = np.concatenate([np.equal(a.heads, b.heads) for a, b in zip(greedy, unseen, strict=True)])
    confidence = np.concatenate([sentence.arc_confidence for sentence in greedy])
    assert confidence.mean() == pytest.approx(evaluate(parser, unseen)["las"] / 100, abs=0.03)
    assert confidence[~right].mean() < confidence[right].mean() - 0.04
