import math
from dataclasses import replace
from importlib import resources

import numpy as np
import pytest

from backtrack_parser import Parser, load, read
from backtrack_parser.decoding.policy import TEMPERATURE
from backtrack_parser.reading.counts import Decision, count_steps
from backtrack_parser.transitions import BACK, FIRST_TAG, LEFT, NO_BACK, RIGHT, SHIFT

FIRST_PASS = [
    "first_pass_actions",
    "first_pass_back",
    "go_past_actions",
    "tag_entropy",
    "attachment_entropy",
    "back_probability",
]


def test_reading_counts_by_hand():
    noun, verb = FIRST_TAG, FIRST_TAG + 1
    first = [(1, 0, 1, 0, NO_BACK), (1, 0, 1, 0, noun), (1, 0, 1, 0, SHIFT)]
    second = [(2, 1, 2, 0, NO_BACK), (2, 1, 2, 0, noun), (2, 1, 2, 0, LEFT), (2, 0, 2, 0, SHIFT)]
    again = [(3, 2, 3, 2, BACK), (2, 1, 2, 0, NO_BACK), (2, 1, 2, 0, verb), (2, 1, 2, 0, RIGHT)]
    rest = [(3, 2, 3, 0, NO_BACK), (3, 2, 3, 0, noun), (3, 2, 3, 0, RIGHT), (4, 3, 4, 0, NO_BACK)]
    # Step n has an entropy of n, and BACK a probability of n / 100.
    steps = [Decision(*step, n, n / 100) for n, step in enumerate([*first, *second, *again, *rest], 1)]
    words = count_steps(steps, 3)

    def column(name):
        return [getattr(word, name) for word in words]

    # Word 3's first pass is its BACK. Going past it also takes three actions at word 2, and three more.
    assert column("first_pass_actions") == [3, 4, 1]
    assert column("go_past_actions") == [3, 4, 7]
    assert column("total_actions") == [3, 7, 5]
    assert column("wrap_up_actions") == column("first_pass_back") == column("backs_launched") == [0, 0, 1]
    assert column("backs_received") == [0, 1, 0]
    assert column("tag_entropy") == [2, 5, 13]
    assert column("attachment_entropy") == [3, 6 + 7, 14]
    assert column("back_probability") == [0.01, 0.04, 0.08]
    assert (column("first_tag"), column("tag")) == ([1, 1, 1], [1, 2, 1])
    # Word 1 had the head 2 and ends as the root.
    assert (column("first_head"), column("head")) == ([2, 1, 2], [0, 1, 2])


def _distribution(step):
    weights = {action: math.exp(value / TEMPERATURE) for action, value in step.q_values.items()}
    return {action: weight / sum(weights.values()) for action, weight in weights.items()}


def _entropy(steps):
    return -sum(p * math.log2(p) for step in steps for p in _distribution(step).values() if p)


def test_graded_measures_follow_from_the_q_values_of_a_trace(incremental, unseen):
    traces = incremental.trace([sentence.words for sentence in unseen[:20]])
    readings = read(incremental, [trace.sentence.words for trace in traces])
    for trace, words in zip(traces, readings, strict=True):
        for position, word in enumerate(words, 1):
            leaves = next(n for n, step in enumerate(trace.steps) if step.after.position > position)
            own = [step for step in trace.steps[: leaves + 1] if step.position == position]
            tag, *moves = [step for step in own if "BACK" not in step.action]
            assert word.tag_entropy == pytest.approx(_entropy([tag]), abs=1e-3)
            assert word.attachment_entropy == pytest.approx(_entropy(moves), abs=1e-3)
            assert word.back_probability == pytest.approx(_distribution(own[0]).get("BACK", 0), abs=1e-3)
        assert sum(word.go_past_actions + word.wrap_up_actions for word in words) == len(trace.steps)
    assert max(word.back_probability for words in readings for word in words) > 0.5


def test_first_pass_measures_do_not_depend_on_later_words(incremental):
    # A real segmenter looks ahead to cut tokens and end sentences.
    parser = Parser(replace(incremental.model, segmenter=load("en").model.segmenter))
    vocabulary = (
        """the old man boat. The I that guard's its No. 5 U.S. Dr. plan, "Watch" don't etc. ? e-mail"""
    )
    rng = np.random.default_rng(0)
    texts = [rng.choice(vocabulary.split(), 12).tolist() for _ in range(25)]

    def first_pass(words):
        return [getattr(word, name) for word in words for name in FIRST_PASS]

    whole = read(parser, map(" ".join, texts))
    for length in range(1, 12):
        cut = read(parser, [" ".join(text[:length]) for text in texts])
        changed = read(parser, [" ".join(text[:length] + texts[0]) for text in texts])
        for words, *others in zip(whole, cut, changed, strict=True):
            for other in others:
                assert first_pass(other[:length]) == pytest.approx(first_pass(words[:length]), abs=1e-3)
    assert sum(word.wrap_up_actions > 0 for words in whole for word in words[:-1]) > 0


def test_a_long_sentence_keeps_all_its_actions(incremental, unseen):
    words = [word for sentence in unseen[:20] for word in sentence.words if word != "."]
    [readings] = read(incremental, [words])
    assert sum(word.total_actions for word in readings) == incremental.parse([words])[0].actions > 256


def test_a_word_is_revised_if_its_trace_shows_another_tag_or_head_first(incremental, unseen):
    texts = [" ".join(sentence.words) for sentence in unseen[:60]]
    texts = [text for text in texts if len(list(incremental.segment(text))) == 1]
    n_tags = n_heads = 0
    for text, words in zip(texts, read(incremental, texts), strict=True):
        [trace] = incremental.trace(text)
        for index, word in enumerate(words):
            tags = [step.after.upos[index] for step in trace.steps if step.after.upos[index]]
            heads = [step.after.heads[index] for step in trace.steps if step.after.heads[index]]
            assert word.tag_revised == (tags[0] != trace.sentence.upos[index])
            assert word.head_revised == ([*heads, 0][0] != trace.sentence.heads[index])
            n_tags += word.tag_revised
            n_heads += word.head_revised
    assert min(n_tags, n_heads) > 0


def test_a_model_that_looks_ahead_gives_counts_and_no_measures_of_reading():
    french = load("fr")
    text = "L'ami du roi, dit-on, dort\xa0! Oui."
    with pytest.warns(UserWarning, match="en_incremental"):
        [words] = read(french, [text])
    sentences = french.parse(text)
    assert [word.word for word in words] == text.split(" ")
    assert "+".join(word.upos for word in words).split("+") == [tag for s in sentences for tag in s.upos]
    assert [word.upos.count("+") for word in words[:3]] == [1, 1, 1]
    assert sum(word.total_actions for word in words) == sum(s.actions for s in sentences)
    n_backs = sum(sentence.backs for sentence in sentences)
    assert sum(w.backs_launched for w in words) == sum(w.backs_received for w in words) == n_backs
    assert {getattr(word, name) for word in words for name in FIRST_PASS[1:]} == {None}


@pytest.mark.skipif(
    not (resources.files("backtrack_parser") / "models/en_incremental.safetensors").is_file(),
    reason="needs the included model en_incremental",
)
def test_the_command_reads_english_with_the_incremental_model(run_tool, tmp_path):
    (tmp_path / "items.txt").write_text("The old man the boat.")
    done = run_tool("backtrack-parser", "read", "en", tmp_path / "items.txt")
    [words] = read(load("en_incremental"), ["The old man the boat."])
    assert done.stdout.splitlines()[1:] == [",".join(map(str, [1, *vars(word).values()])) for word in words]
    assert "reading with en_incremental" in done.stderr
