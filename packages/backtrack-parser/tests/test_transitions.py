import math

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from backtrack_parser import ParsingEnv, Sentence, Settings
from backtrack_parser import transitions as t
from backtrack_parser.oracle import GOLD, fill_costs, new_oracle
from backtrack_parser.transitions import make_rules

OLD_MAN = Sentence(
    ["the", "old", "man", "the", "boat", "."],
    ["DET", "NOUN", "VERB", "DET", "NOUN", "PUNCT"],
    [2, 3, 0, 5, 3, 3],
    ["det", "nsubj", "root", "det", "obj", "punct"],
)


def begin(rules, length):
    state, numbers = t.new_state(length), np.arange(3, 3 + length, dtype=np.int32)
    t.start(state, rules, numbers, numbers)
    return state


def legal(state):
    return [action for action in range(t.FIRST_TAG + 3) if t.is_legal(state, action)]


def random_step(state, rules, rng):
    action = int(rng.choice(legal(state)))
    t.apply(state, rules, action, int(rng.integers(1, 5)), int(rng.integers(3)), rng.random(), 1.0)
    return action


def after(state, rules, action):
    copy = t.State(*(array.copy() for array in state))
    t.apply(copy, rules, action, 1, 0, 1.0, 1.0)
    return copy


def most_correct_heads(state, rules, heads, memo):
    """Try every way to finish reading. A word still without a head counts as attached to the root."""
    now = state.registers[0]
    key = now["position"], state.words[["head", "on_stack"]].tolist().__repr__()
    if key not in memo:
        memo[key] = max(outcome(state, rules, action, heads, memo) for action in legal(state))
    return memo[key]


def outcome(state, rules, action, heads, memo):
    following = after(state, rules, action)
    if following.registers[0]["position"] > len(heads):
        return int((following.words["head"][1 : len(heads) + 1] == heads).sum())
    return most_correct_heads(following, rules, heads, memo)


@pytest.mark.parametrize("length", [2, 3, 4, 5, 6])
def test_costs_equal_brute_force(length, random_tree):
    rng, rules, costs = np.random.default_rng(length), make_rules("parser", 0, 0, 1), np.zeros(6, np.float32)
    for _ in range(12):
        gold, memo = np.zeros(length, GOLD), {}
        gold["head"] = heads = random_tree(rng, length)
        for _ in range(4):
            state = begin(rules, length)
            while state.registers[0]["position"] <= length:
                fill_costs(state, new_oracle(gold, length, 1.0), costs)
                best = most_correct_heads(state, rules, heads, memo)
                expected = {
                    action: best - outcome(state, rules, action, heads, memo) for action in legal(state)
                }
                assert {action: cost for action, cost in enumerate(costs) if cost < np.inf} == expected
                random_step(state, rules, rng)


def configuration(state):
    now, stack = state.registers[0], []
    word = now["top"]
    while word:
        stack.append((word, state.words[word]["base"]))
        word = state.words[word]["below"]
    analysis = state.words[
        ["tag", "head", "label", "lift", "on_stack", "left", "right", "sibling", "n_left", "n_right"]
    ].tolist()
    registers = now[["phase", "position", "front", "top", "depth", "headless", "steps"]].tolist()
    return registers, stack, analysis, state.history[: now["steps"]].tolist()


@pytest.mark.parametrize("machine", ["tagger", "parser", "tagparser"])
@pytest.mark.parametrize(
    ("backs", "reach", "waits"), [(1, 1, False), (3, 1, False), (2, 5, False), (2, 4, True)]
)
def test_back_restores_the_state_and_any_policy_ends_in_one_tree(machine, backs, reach, waits, is_tree):
    rng, rules, restored = np.random.default_rng(reach), make_rules(machine, 1, backs, reach, waits), 0
    for length in rng.integers(1, 12, 25):
        state, on_arrival, actions = begin(rules, length), {}, 0
        while (now := state.registers[0])["phase"] != t.DONE:
            if now["phase"] == t.CHOOSING:
                on_arrival[now["position"]] = configuration(state)
            seen, target = now["seen"], now["target"]
            if random_step(state, rules, rng) == t.BACK:
                assert configuration(state) == on_arrival[target]
                assert now["seen"] == seen
                restored += 1
            actions += 1
            assert actions <= (5 * length + 2) * (1 + backs * length)
        words = state.words[1 : length + 1]
        assert words["tag"].all()
        assert machine == "tagger" or is_tree(words["head"].tolist())
        assert state.words[0].tolist() == t.new_state(1).words[0].tolist()
    assert restored > 20


def test_back_returns_to_the_least_certain_word_within_reach():
    rules = make_rules("tagger", 0, 1, 3)
    state = begin(rules, 6)
    for certainty in (0.1, 0.9, 0.6, 0.8):
        t.apply(state, rules, t.NO_BACK, 0, 0, 0.01, 1.0)
        t.apply(state, rules, t.FIRST_TAG, 0, 0, certainty, 1.0)
    t.apply(state, rules, t.BACK, 0, 0, 1.0, 1.0)
    assert state.registers[0]["position"] == 3


def test_a_waiting_back_is_offered_at_the_edge_of_its_reach_and_at_the_end():
    rules, targets = make_rules("tagger", 0, 1, 3, waits=True, trust=0.95), []
    state = begin(rules, 6)
    for certainty in (0.99, 0.9, 0.99, 0.99, 0.8, 0.1):
        t.apply(state, rules, t.NO_BACK, 0, 0, 1.0, 1.0)
        t.apply(state, rules, t.FIRST_TAG, 0, 0, certainty, 1.0)
        targets.append(state.registers[0]["target"])
    assert targets == [0, 0, 0, 2, 0, 5]


def play(env, actions):
    steps = [env.step(env.action_names.index(name)) for name in actions.split()]
    return [step[1] for step in steps], steps[-1][2], steps[-1][4]


def test_the_old_man_the_boat_replays():
    env = ParsingEnv([OLD_MAN, Sentence(["old"], ["ADJ"], [0], ["root"])], Settings(preset="paper"))
    env.reset(options={"sentence": 0})
    play(env, "NO_BACK DET SHIFT NO_BACK ADJ SHIFT")
    _, _, info = play(env, "NO_BACK NOUN LEFT LEFT SHIFT")
    assert (info["upos"][:4], info["heads"][:3]) == (["DET", "ADJ", "NOUN", "_"], [3, 3, 0])

    # "man" has one error, its tag. "old" has two: its tag, and the SHIFT that lost the arc to "the".
    rewards, _, info = play(env, "BACK BACK")
    assert rewards == pytest.approx([math.log(1 + 1), math.log(2 + 1)])
    assert (info["upos"][:3], info["heads"][:3]) == (["DET", "_", "_"], [0, 0, 0])
    assert info["action_mask"][t.BACK]  # "old" has launched no BACK yet.

    rewards, _, info = play(env, "NO_BACK NOUN LEFT SHIFT NO_BACK VERB LEFT SHIFT")
    assert (info["upos"][:3], info["heads"][:3], sum(rewards)) == (["DET", "NOUN", "VERB"], [2, 3, 0], 0)
    assert play(env, "BACK")[0] == [-1.5]  # This word has used its BACK.
    assert play(env, "NO_BACK DET SHIFT BACK")[0][-1] == -1  # Nothing was wrong.
    _, ended, info = play(env, "NO_BACK DET SHIFT NO_BACK NOUN LEFT RIGHT NO_BACK PUNCT REDUCE RIGHT NO_BACK")
    assert (ended, info["heads"]) == (True, OLD_MAN.heads)


@pytest.mark.parametrize("machine", ["tagger", "parser", "tagparser"])
def test_the_environment_passes_the_checker_and_its_oracle_finds_the_answer(machine, treebank):
    env = ParsingEnv(treebank[:20], Settings(machine=machine))
    check_env(env, skip_render_check=True)
    for index, sentence in enumerate(treebank[:20]):
        (_, info), ended = env.reset(options={"sentence": index}), False
        while not ended:
            observation, reward, ended, _, info = env.step(info["oracle_costs"].argmin())
            assert reward == 0
            assert observation in env.observation_space
        assert info["upos"] == sentence.upos
        assert machine == "tagger" or info["heads"] == sentence.heads
