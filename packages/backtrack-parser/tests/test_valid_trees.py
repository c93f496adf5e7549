"""What every analysis must satisfy: one tree, the treebank's constraints, and whatever was given."""

from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from backtrack_parser import Parser, Sentence, evaluate, load, train
from backtrack_parser.trees.constraints import Constraints, learn_constraints
from backtrack_parser.trees.spanning import best_tree
from rl_core import InputError

VOCABULARY = ["the", "old", "man", "ship", "that", ".", ".", "see", "of", "often"]


def word_salad(seed, count=60):
    rng = np.random.default_rng(seed)
    return [rng.choice(VOCABULARY, rng.integers(1, 25)).tolist() for _ in range(count)]


def blanked(sentence, rng, share):
    def some(values, blank):
        return [blank if rng.random() < share else value for value in values]

    return Sentence(
        sentence.words, some(sentence.upos, "_"), some(sentence.heads, None), some(sentence.deprels, "_")
    )


def test_the_best_tree_equals_brute_force(is_tree):
    rng = np.random.default_rng(0)
    for n in range(1, 6):
        trees = np.array([heads for heads in product(range(n + 1), repeat=n) if is_tree(list(heads))])
        for scores in rng.normal(size=(60, n, n + 1)):
            assert best_tree(scores) == trees[scores[np.arange(n), trees].sum(1).argmax()].tolist()


def test_a_constraint_holds_unless_the_treebank_breaks_it_as_a_rule():
    plain = [("NOUN", 2, "nsubj"), ("VERB", 0, "root"), ("NOUN", 2, "obj"), ("PUNCT", 2, "punct")]
    two_objects = [*plain, ("NOUN", 2, "obj:lvc")]
    outer_subject = [*plain, ("NOUN", 2, "nsubj:outer")]
    under_punctuation = [*plain, ("NOUN", 4, "dep")]
    everything = Constraints(True, True, True, True)
    assert learn_constraints([plain] * 99 + [two_objects] + [outer_subject] * 50) == everything
    assert learn_constraints([plain] * 9 + [two_objects]) == replace(everything, one_object=False)
    assert learn_constraints([plain, under_punctuation]) == replace(everything, childless_punctuation=False)


@pytest.mark.parametrize("beam", [1, 3])
def test_no_word_gets_two_subjects_or_objects_and_punctuation_no_child(parser, beam, breaches, is_tree):
    layout = parser.model.layout
    free = replace(layout, inventory=replace(layout.inventory, constraints=Constraints()))
    assert sum(map(breaches, Parser(replace(parser.model, layout=free)).parse(word_salad(0), beam=beam))) > 10
    for sentence in parser.parse(word_salad(0), beam=beam):
        assert is_tree(sentence.heads)
        assert not breaches(sentence)


@pytest.mark.parametrize("beam", [1, 3])
def test_keep_respects_any_given_arcs_tags_and_labels(parser, random_tree, is_tree, beam):
    rng = np.random.default_rng(0)
    given = []
    for words in word_salad(1):
        heads = random_tree(rng, len(words), projective=False)
        labels = [str(rng.choice(["det", "obl", "never:seen"])) if head else "root" for head in heads]
        tags = rng.choice(["NOUN", "ADV", "NEW"], len(words)).tolist()
        given.append(blanked(Sentence(words, tags, heads, labels), rng, 0.6))
    for ours, theirs in zip(parser.parse(given, keep=True, beam=beam), given, strict=True):
        assert is_tree(ours.heads)
        assert [label == "root" for label in ours.deprels] == [head == 0 for head in ours.heads]
        for column in ("upos", "heads", "deprels"):
            for predicted, value in zip(getattr(ours, column), getattr(theirs, column), strict=True):
                assert predicted not in ("_", None)
                assert value in ("_", None, predicted)


def test_given_annotations_help_to_fill_the_blanks(treebank, unseen, small):
    weak = train(treebank[:100], settings=small(epochs=3, regime="sl"))
    rng = np.random.default_rng(0)
    given = [blanked(sentence, rng, 0.5) for sentence in unseen]
    is_blank = np.array([head is None for sentence in given for head in sentence.heads])
    gold = np.concatenate([sentence.heads for sentence in unseen])

    def right(keep):
        heads = np.concatenate([sentence.heads for sentence in weak.parse(given, keep=keep)])
        return (heads == gold)[is_blank].mean()

    assert right(keep=True) > right(keep=False) + 0.05


def test_given_heads_that_form_a_cycle_are_refused(parser):
    with pytest.raises(InputError, match="cycle"):
        parser.parse([Sentence(["a", "b", "c"], heads=[2, 1, None])], keep=True)


def test_training_learns_from_partly_annotated_sentences(treebank, unseen, small):
    rng = np.random.default_rng(0)
    partial = [blanked(sentence, rng, 0.5) for sentence in treebank[20:]]
    settings = small(lookahead=2, regime="rl")
    few = evaluate(train(treebank[:20], settings=settings), unseen)["las"]
    both = evaluate(train(treebank[:20] + partial, settings=settings), unseen)["las"]
    assert both > max(88, few + 10)


def test_alternatives_are_distinct_ranked_trees_that_often_hold_the_right_one(parser, unseen, is_tree):
    found = Counter()
    for best, gold in zip(parser.parse(unseen[:60], alternatives=5), unseen, strict=False):
        parses = [best, *best.alternatives]
        assert [parse.rank for parse in parses] == [1, 2, 3, 4, 5]
        assert len({str((parse.upos, parse.heads, parse.deprels)) for parse in parses}) == 5
        probabilities = [parse.probability for parse in parses]
        assert probabilities == sorted(probabilities, reverse=True)
        assert 0.2 < sum(probabilities) <= 1 + 1e-9
        assert all(is_tree(parse.heads) for parse in parses)
        found.update(first=best == gold, any=gold in parses)
    assert found["any"] > found["first"] > 20


def test_a_sentences_confidence_estimates_whether_all_of_it_is_right(treebank, unseen, small, tmp_path):
    train(treebank[:400], treebank[400:], small(regime="sl")).save(tmp_path / "model")
    parsed = load(tmp_path / "model").parse(unseen)
    is_right = np.array([ours == gold for ours, gold in zip(parsed, unseen, strict=True)])
    confidence = np.array([sentence.confidence for sentence in parsed])
    # The trained model differs between processors, so this allows three standard errors of the share.
    standard_error = is_right.std() / len(is_right) ** 0.5
    assert confidence.mean() == pytest.approx(is_right.mean(), abs=3 * standard_error)
    assert confidence[is_right].mean() > confidence[~is_right].mean() + 0.15
