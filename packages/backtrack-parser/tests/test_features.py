"""Each feature's value in configurations that are worked out by hand.

A word's token is its position plus 10, so that it cannot be taken for a tag, a label or a position.
Distances have the buckets 0 1 2 3 4 5 | 6-7: 6 | 8-10: 7 | 11-15: 8 | 16-24: 9 | from 25: 10.
"""

import numpy as np
import pytest

from backtrack_parser import transitions as t
from backtrack_parser.features import FEATURE_VALUES, FEATURES, choose_features, count_values, extract

TAGS = ["DET", "ADJ", "NOUN", "VERB", "ADP", "ADV"]
DET, ADJ, NOUN, VERB, ADP, ADV = range(1, 7)
LABELS = ["det", "amod", "nsubj", "obj", "case", "nmod", "advmod", "iobj"]
L_DET, L_AMOD, L_NSUBJ, L_OBJ, L_CASE, L_NMOD, L_ADVMOD, L_IOBJ = range(1, 9)


def features_after(script, length, rules, tags=None):
    """Play actions such as ``NOUN@0.6`` (with a probability) or ``LEFT:det``, and return the features."""
    state = t.new_state(length)
    tokens = np.arange(11, 11 + length, dtype=np.int32)
    t.start(state, rules, tokens, np.array(tags or [0] * length, np.int32))
    for step in script.split():
        step, _, probability = step.partition("@")
        name, _, label = step.partition(":")
        action = [*t.MOVE_NAMES, *TAGS].index(name)
        assert t.is_legal(state, action), step
        t.apply(
            state, rules, action, LABELS.index(label) + 1 if label else 0, 0, float(probability or 1), 1.0
        )
    values = np.zeros(1, FEATURE_VALUES)
    extract(state, rules, values)
    return dict(zip(FEATURES, values[0].tolist(), strict=True))


def assert_has(features, expected):
    assert {name: features[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("lookahead", "length", "ahead"),
    [
        (0, 9, [t.UNSEEN, t.UNSEEN, t.UNSEEN]),
        (1, 9, [14, t.UNSEEN, t.UNSEEN]),
        (3, 9, [14, 15, 16]),
        (2, 4, [14, t.END, t.UNSEEN]),
    ],
)
def test_the_window_shows_what_has_been_seen(lookahead, length, ahead):
    features = features_after("DET ADJ", length, t.make_rules("tagger", lookahead, 0, 1))
    assert [features["b1"], features["b2"], features["b3"]] == ahead
    assert_has(features, {"b0": 13, "p1": 12, "b0.tag": 0, "p1.tag": ADJ, "p2.tag": DET, "b1.tag": 0})


def test_given_tags_are_visible_only_as_far_as_the_words():
    rules = t.make_rules("parser", 2, 0, 1)
    features = features_after("", 4, rules, tags=[DET, ADJ, NOUN, VERB])
    # At the first word, all else is blank.
    shown = {name: value for name, value in features.items() if value}
    assert shown == {
        "b0": 11,
        "b1": 12,
        "b2": 13,
        "b3": t.UNSEEN,
        "b0.tag": DET,
        "b1.tag": ADJ,
        "b2.tag": NOUN,
    }


def test_the_stack_and_the_children():
    # 1 the  2 old  3 man  4 gave  5 us  6 boats  7 of  8 the  9 old  10 port
    gave = "DET SHIFT ADJ SHIFT NOUN LEFT:amod LEFT:det SHIFT VERB LEFT:nsubj SHIFT "
    rules = t.make_rules("tagparser", 0, 0, 1)

    # The stack is [man], whose left children are "the" (the outermost) and "old".
    assert_has(
        features_after("DET SHIFT ADJ SHIFT NOUN LEFT:amod LEFT:det SHIFT VERB", 10, rules),
        {"s0": 13, "s0.l": 11, "s0.l.label": L_DET, "s0.l2.label": L_AMOD, "s0.lefts": 2, "s1": t.NO_WORD},
    )
    # The stack is [gave], whose right children are "boats" (the outermost) and "us". The front word is "of".
    assert_has(
        features_after(gave + "NOUN RIGHT:iobj NOUN REDUCE RIGHT:obj ADP REDUCE", 10, rules),
        {
            "s0": 14,
            "s0.r": 16,
            "s0.r.tag": NOUN,
            "s0.r.label": L_OBJ,
            "s0.r2.label": L_IOBJ,
            "s0.rights": 2,
            "s0.lefts": 1,
            "s0.distance": 3,
            "last_action": 1 + t.REDUCE,
        },
    )
    # The stack is [gave, boats, of], and "port" has taken "old" and "the". Only "boats" has a head.
    port = (
        gave + "NOUN RIGHT:iobj NOUN REDUCE RIGHT:obj ADP SHIFT DET SHIFT ADJ SHIFT NOUN LEFT:amod LEFT:det "
    )
    assert_has(
        features_after(port, 10, rules),
        {
            "s0": 17,
            "s1": 16,
            "s0.tag": ADP,
            "s1.tag": NOUN,
            "s2.tag": VERB,
            "s3.tag": 0,
            "s0.label": 0,
            "s1.label": L_OBJ,
            "s2.label": 0,
            "base": 17,
            "base.tag": ADP,
            "b0": 20,
            "b0.l": 18,
            "b0.l2": 19,
            "b0.l.tag": DET,
            "b0.lefts": 2,
            "b0.l.label": L_DET,
            "b0.l2.label": L_AMOD,
            "last_action": 1 + t.LEFT,
            "s0.distance": 3,
            "s1.distance": 1,
            "depth": 3,
            "orphans": 2,
        },
    )
    # With "of" attached, the top is "boats", and the first word down the stack without a head is "gave".
    assert_has(
        features_after(port + "LEFT:case", 10, rules),
        {
            "s0": 16,
            "s0.label": L_OBJ,
            "base": 14,
            "base.tag": VERB,
            "s1.l.label": L_NSUBJ,
            "s0.distance": 4,
            "s1.distance": 2,
            "depth": 2,
            "orphans": 1,
            "b0.l": 17,
            "b0.lefts": 3,
        },
    )


def test_a_deep_stack_and_the_caps_on_counts_and_distances():
    rules = t.make_rules("tagparser", 0, 0, 1)
    chain = "VERB SHIFT NOUN RIGHT:obj ADJ RIGHT:amod ADV RIGHT:advmod DET"
    assert_has(
        features_after(chain, 5, rules),
        {"s3.tag": VERB, "s2.label": L_OBJ, "s1.label": L_AMOD, "last_action": 1 + t.FIRST_TAG},
    )
    assert_has(features_after("DET SHIFT " * 9, 30, rules), {"depth": 7, "orphans": 5})
    # Word 1 is 27 words from word 28, which has taken the 26 between.
    far = "DET SHIFT " * 27 + "NOUN " + "LEFT:det " * 26
    assert_has(features_after(far, 30, rules), {"s0.distance": 10, "b0.lefts": 5, "depth": 1})


def test_what_back_would_undo():
    rules = t.make_rules("tagger", 0, 1, 3)
    first_reading = "NO_BACK DET@0.875 NO_BACK ADJ@0.5 NO_BACK NOUN@0.75 "
    assert_has(
        features_after(first_reading, 6, rules),
        {
            # Word 2 is the least certain. A tag is the action of kind 6, and 0.5 has passed one edge, 0.3.
            "target": 12,
            "target.tag": ADJ,
            "target.doubt": 1 + 6 * 10 + 1,
            "target.distance": 2,
            # Words 2 and 3 hold 0.5 + 0.25 expected errors, which are 7 whole tenths.
            "span.doubt": 6,
            "furthest": t.NO_WORD,
            "rereading": 0,
        },
    )
    assert_has(
        features_after(first_reading + "BACK NO_BACK", 6, rules),
        {
            # Word 2 received the BACK, and is two words behind word 4. All up to there stay visible.
            "b0": 12,
            "furthest": 14,
            "rereading": 2 * 2 + 1,
            "b1": 13,
            "b2": 14,
            "b3": t.UNSEEN,
            "b0.tag": 0,
            "b0.draft_tag": ADJ,
            "b1.tag": NOUN,
            "b2.tag": 0,
            "undone_action": 1 + 6 * 10 + 1,
        },
    )
    # Word 3 was only passed over by the BACK.
    assert features_after(first_reading + "BACK NO_BACK NOUN", 6, rules)["rereading"] == 2 * 1


# 1 man  2 gave  3 the  4 boat  5 of  6 port. The reading doubts word 1, and goes back to it from the end.
GONE_BACK = """
    NO_BACK NOUN@0.6 SHIFT  NO_BACK VERB LEFT:nsubj@0.98 SHIFT  NO_BACK DET SHIFT
    NO_BACK NOUN LEFT:det RIGHT:obj  NO_BACK ADP SHIFT  NO_BACK NOUN LEFT:case RIGHT:nmod  BACK
"""
WAITING = t.make_rules("tagparser", 0, 1, 64, waits=True, trust=0.95)
NOWHERE, BEFORE_TOP, FROM_TOP, ON_FRONT, AFTER_FRONT = range(5)


def test_a_second_reading_sees_the_phrases_to_its_right():
    assert_has(
        features_after(GONE_BACK + "NO_BACK NOUN SHIFT NO_BACK VERB", 6, WAITING),
        {
            "b0": 12,
            "s0": 11,
            "b1.tag": DET,
            "b2.tag": NOUN,
            "b3.tag": ADP,
            "furthest": t.END,
            "b1.label": L_DET,
            "b2.label": L_OBJ,
            # "the boat" is headed two words ahead, and hung on the front word.
            "phrase": 14,
            "phrase.tag": NOUN,
            "phrase.label": L_OBJ,
            "phrase.l.label": L_DET,
            "phrase.place": 5 * 2 + ON_FRONT,
            # "of port" is headed four words ahead, and hung on "boat".
            "phrase2.tag": NOUN,
            "phrase2.label": L_NMOD,
            "phrase2.l.label": L_CASE,
            "phrase2.place": 5 * 4 + AFTER_FRONT,
            # "man" hung on the front word, and "gave" on nothing. 0.98 has passed seven edges.
            "b0.draft_tag": VERB,
            "b0.draft_label": 0,
            "s0.draft_label": L_NSUBJ,
            "draft_arcs": 5 * ON_FRONT + NOWHERE,
            "undone_action": 1 + t.LEFT * 10 + 7,
        },
    )


def test_a_second_reading_that_strays_and_nears_the_end():
    # This time "boat" is shifted, and the front word is "of".
    again = "NO_BACK NOUN SHIFT NO_BACK VERB LEFT:nsubj SHIFT NO_BACK DET SHIFT NO_BACK NOUN LEFT:det SHIFT "
    assert_has(
        features_after(GONE_BACK + again + "NO_BACK ADJ", 6, WAITING),
        {
            # "port" hung on the top of the stack, and no phrase follows it.
            "phrase": 16,
            "phrase.place": 5 * 1 + FROM_TOP,
            "phrase2.tag": 0,
            "phrase2.place": 0,
            # "boat" hung on "gave", and "of" on "port". With another tag, no undone action applies.
            "b0.draft_label": L_CASE,
            "draft_arcs": 5 * BEFORE_TOP + AFTER_FRONT,
            "undone_action": 0,
        },
    )


def test_every_value_has_a_row_in_any_configuration():
    rng = np.random.default_rng(0)
    rules = t.make_rules("tagparser", 3, 2, 30)
    values = np.zeros(1, FEATURE_VALUES)
    sizes = [
        51 if FEATURES[name] == "word" else count_values(name, len(TAGS), len(LABELS)) for name in FEATURES
    ]
    largest = np.zeros(len(FEATURES), int)
    for length in rng.integers(1, 41, 20):
        state = t.new_state(length)
        tokens = np.arange(11, 11 + length, dtype=np.int32)
        t.start(state, rules, tokens, tokens)
        while state.registers[0]["phase"] != t.DONE:
            extract(state, rules, values)
            assert min(values[0].tolist()) >= 0
            largest = np.maximum(largest, values[0].tolist())
            legal = [action for action in range(t.FIRST_TAG + len(TAGS)) if t.is_legal(state, action)]
            t.apply(state, rules, int(rng.choice(legal)), int(rng.integers(1, 9)), 0, rng.random(), 1.0)
    assert (largest > 0).all()
    assert (largest < sizes).all()


def test_a_machine_has_only_the_features_that_can_tell_it_something():
    assert choose_features(t.make_rules("tagger", 1, 0, 1), "all") == [
        "b0",
        "b1",
        "p1",
        "b0.tag",
        "p1.tag",
        "p2.tag",
    ]
    default = set(choose_features(WAITING, "ahead"))
    assert set(FEATURES) - default == {
        *("target", "furthest", "target.tag"),
        *("b0.draft_tag", "b0.draft_label", "s0.draft_label", "draft_arcs", "undone_action"),
    }
