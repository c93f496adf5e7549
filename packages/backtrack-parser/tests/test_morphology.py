import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from udtools import udeval

from backtrack_parser import Parser, Sentence, compare, evaluate, load, train
from backtrack_parser.morphology import learn_morphology
from backtrack_parser.morphology.annotations import read_entries
from backtrack_parser.morphology.classifier import Candidates, Classifier, Questions, choose, learn
from backtrack_parser.morphology.edits import AS_WRITTEN, LOWER, Edit, apply_edit, find_edit
from backtrack_parser.morphology.lexicon import Inventory
from backtrack_parser.morphology.scoring import score_morphology
from backtrack_parser.morphology.spelling import fitting_edits, lemma_keys, pack
from rl_core import InputError

ARTICLES = {("Masc", "Sing"): "el", ("Fem", "Sing"): "la", ("Masc", "Plur"): "los", ("Fem", "Plur"): "las"}


def inflected(count, seed, plural="s"):
    """A language in which only the article shows a noun's gender, and only the subject a verb's number."""
    rng = random.Random(seed)
    stems = ["".join(rng.choice("bdfklmnprt") + rng.choice("aiou") for _ in range(4)) for _ in range(150)]
    sentences = []
    for _ in range(count):
        noun, stem = rng.choice(stems[:100]), rng.choice(stems[100:])
        gender, number = ("Masc", "Fem")[stems.index(noun) % 2], rng.choice(["Sing", "Plur"])
        agreement = f"Gender={gender}|Number={number}"
        verb = rng.choice(
            [(f"ge{stem}t", f"{stem}ren", "Past"), (stem, f"{stem}ren", "Pres"), ("fu", "ser", "Past")]
        )
        rows = [
            (ARTICLES[gender, number].title(), "el", "DET", "D", agreement, 2, "det"),
            (noun + plural * (number == "Plur"), noun, "NOUN", f"N{number[0]}", agreement, 4, "nsubj"),
            ("no", "no", "ADV", "R", "_", 4, "advmod"),
            (*verb[:2], "VERB", f"V{verb[2]}", f"Number={number}|Style=Arch|Tense={verb[2]}", 0, "root"),
        ]
        words, lemmas, upos, xpos, feats, heads, labels = map(list, zip(*rows, strict=True))
        sentences.append(Sentence(words, upos, heads, labels, lemmas=lemmas, xpos=xpos, feats=feats))
    return sentences


def bare(sentences):
    return [replace(sentence, lemmas=None, xpos=None, feats=None) for sentence in sentences]


def annotated(morphology, sentences):
    morphology.annotate(copies := bare(sentences))
    return copies


def scores(morphology, gold):
    return score_morphology(morphology, annotated(morphology, gold), gold)


@pytest.fixture(scope="module")
def known():
    return inflected(300, seed=1)


@pytest.fixture(scope="module")
def new():
    """Its nouns and regular verbs are not in ``known``."""
    return inflected(100, seed=2)


@pytest.fixture(scope="module")
def morphology(known):
    return learn_morphology(known[20:], known[:20], seed=0)


@pytest.fixture(scope="module")
def trained(known, small):
    return train(known, settings=small(epochs=2))


def test_edits_are_those_of_a_grammar_book():
    assert find_edit("Cities", "city") == (Edit("", "", "ies", "y"), LOWER)
    assert find_edit("gesagt", "sagen") == (Edit("ge", "", "t", "en"), LOWER)
    assert find_edit("went", "go") == (Edit("", "", "went", "go"), LOWER)
    assert find_edit("iPhones", "iPhone") == (Edit("", "", "s", ""), AS_WRITTEN)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.text("abé", min_size=1), st.text("abé", min_size=1)), min_size=1, max_size=6))
def test_the_kernels_agree_with_edits_of_strings(pairs):
    forms = [form for form, _ in pairs]
    edits = [find_edit(form, lemma)[0] for form, lemma in pairs]
    packed = pack([string for edit in edits for string in edit])
    rows = np.arange(len(forms))
    assert [apply_edit(form, edit, LOWER) for form, edit in zip(forms, edits, strict=True)] == [
        lemma for _, lemma in pairs
    ]
    keys = lemma_keys(pack(forms), rows, packed, rows.astype(np.int32))
    unedited = lemma_keys(
        pack([lemma for _, lemma in pairs]), rows, pack([""] * 4), 0 * rows.astype(np.int32)
    )
    np.testing.assert_array_equal(keys, unedited)
    fitting = fitting_edits(pack(forms), rows, 0 * rows, packed, rows.astype(np.int32)[None])
    for form, found in zip(forms, fitting.tolist(), strict=True):
        assert [index for index in found if index >= 0] == [
            index
            for index, (prefix, _, suffix, _) in enumerate(edits)
            if form.startswith(prefix) and form.endswith(suffix) and len(form) > len(prefix + suffix)
        ]


def test_a_step_of_learning_matches_a_hand_calculation():
    # Two values share part 0, and have parts 1 and 2. Both have p = 1/2, so the gradients are 0, +1/2 and
    # -1/2 for the parts, and +1/2 and -1/2 for the values, under each of two features.
    classifier = Classifier(np.zeros(1024, np.float32), np.array([[0, 1], [0, 2]], np.int32))
    word = np.zeros(1, np.int64)
    candidates = Candidates(word, np.array([[0, 1]], np.int32), np.zeros((1, 2, 0), np.int64))
    no_hints = np.zeros((0, 1), np.int64)
    questions = Questions(np.array([[7], [8]]), no_hints.astype(np.int32), no_hints, candidates)
    squares = np.full(1024, 0.75, np.float32)
    learn(classifier, squares, questions, np.ones(1, np.int32), word, np.ones((1, 2), bool), rate=0.2)
    # A step is 0.2 * (1/2) / sqrt(0.75 + 1/4).
    assert sorted(classifier.weights[classifier.weights != 0]) == pytest.approx([-0.1] * 4 + [0.1] * 4)
    assert choose(classifier, questions).tolist() == [1]


def test_new_words_get_lemmas_and_agree_with_their_neighbours(morphology, known, new):
    assert not {sentence.words[1] for sentence in known} & {sentence.words[1] for sentence in new}
    assert annotated(morphology, new) == new


def test_it_does_without_a_tree_and_with_a_tag_that_it_never_saw(morphology, new):
    treeless = [replace(sentence, heads=None, deprels=None) for sentence in new]
    assert min(scores(morphology, treeless).values()) > 97
    [odd] = annotated(morphology, [Sentence(["fu", "", "a\tb"], ["NOUN", "?", "_"], [9, None, -1])])
    assert odd.lemmas[:2] == ["ser", ""]
    assert odd.feats[0].startswith("Gender=")


def test_a_sentence_gets_the_same_columns_in_any_batch(morphology, new):
    shuffled = [replace(one, words=random.Random(0).sample(one.words, 4)) for one in new[:20]]
    batch = [Sentence([]), *shuffled, Sentence([])]
    assert annotated(morphology, batch) == [annotated(morphology, [one])[0] for one in batch]


def test_keep_fills_only_the_blanks_and_alternatives_are_annotated_too(morphology, new):
    sentence = replace(new[0], lemmas=["_", "mine", "_", "_"], xpos=None, feats=["Own=Yes", "_", "_", "_"])
    sentence.alternatives = bare(new[1:2])
    morphology.annotate([sentence], keep=True)
    assert sentence.lemmas == [new[0].lemmas[0], "mine", *new[0].lemmas[2:]]
    assert (sentence.xpos, sentence.feats) == (new[0].xpos, ["Own=Yes", *new[0].feats[1:]])
    assert sentence.alternatives == new[1:2]
    morphology.annotate([sentence])
    assert sentence == new[0]


def test_a_column_that_the_treebank_lacks_passes_through(known, new):
    only_lemmas = [replace(sentence, xpos=None, feats=None) for sentence in known[:60]]
    sentence = replace(new[0], lemmas=None, feats=["Own=Yes"] * 4, xpos=None)
    learn_morphology(only_lemmas, only_lemmas[:5], seed=0).annotate([sentence])
    assert (sentence.lemmas, sentence.xpos, sentence.feats) == (new[0].lemmas, None, ["Own=Yes"] * 4)
    assert learn_morphology(bare(known), bare(new), seed=0) is None


def test_a_blank_in_feats_is_a_value_only_where_the_annotator_got_to(known):
    skipped_word = replace(known[0], lemmas=["el", "_", "no", "x"], feats=["A=B", "_", "_", "A=B"])
    featureless = Sentence(["no"], ["ADV"], lemmas=["no"])
    entries, _ = read_entries([*known[:30], skipped_word, *bare(known[:1]), featureless], Inventory())
    assert np.sign(entries["feats"][120:]).tolist() == [1, -1, 0, 1, -1, -1, -1, -1, 0]


def test_it_learns_from_a_treebank_that_is_mostly_not_annotated(known, new):
    partly = [*known[:100], *bare(known[100:])]
    assert min(scores(learn_morphology(partly, known[:10], seed=0), new).values()) > 97


def test_fine_tuning_learns_a_new_ending_and_keeps_the_old_and_any_column_that_it_lacks(morphology, new):
    dialect = [replace(sentence, xpos=None) for sentence in inflected(150, seed=3, plural="ix")]
    unseen_dialect = inflected(50, seed=4, plural="ix")
    tuned = learn_morphology(dialect, dialect[:10], seed=0, base=morphology)
    assert scores(morphology, unseen_dialect)["lemmas"] < 92
    assert scores(tuned, unseen_dialect)["lemmas"] > 98
    assert annotated(tuned, new) == annotated(morphology, new) == new


def test_fine_tuning_keeps_the_conventions_for_well_known_words(morphology, new):
    other = [
        replace(
            one,
            feats=[
                "Other=Yes" if tag == "DET" else old for tag, old in zip(one.upos, one.feats, strict=True)
            ],
        )
        for one in inflected(300, seed=3)
    ]
    assert any("Other=Yes" in sentence.feats for sentence in other)
    assert annotated(learn_morphology(other, [], seed=0, base=morphology), new) == new


def test_a_trained_parser_writes_the_columns_also_after_saving(trained, new, tmp_path):
    trained.save(tmp_path / "model")
    words = [sentence.words for sentence in new]
    parsed = load(tmp_path / "model").parse(words)
    assert parsed == trained.parse(words)
    assert min(score_morphology(trained.model.morphology, parsed, new).values()) > 90
    assert trained.info["dev_scores"]["ufeats"] > 90


def test_scores_equal_the_official_scorers(trained, new, tmp_path):
    gold = [replace(sentence) for sentence in new]
    for index, sentence in enumerate(gold[:40]):
        # The scorer forgives a blank lemma, another order of features, and any that is not universal.
        sentence.lemmas = ["_", *sentence.lemmas[1:3], "other"]
        sentence.xpos = ["_" if index % 3 else "X", *sentence.xpos[1:]]
        reordered = "|".join(reversed(sentence.feats[0].split("|")))
        sentence.feats = [reordered, "_", "Typo=Yes", sentence.feats[3].replace("Style=Arch|", "")]
    files = []
    for name, sentences in (("gold", gold), ("parsed", trained.parse(bare(gold)))):
        (tmp_path / name).write_text("".join(sentence.to_conllu() for sentence in sentences), "utf-8")
        files.append(udeval.load_conllu_file(str(tmp_path / name)))
    official = udeval.evaluate(*files)
    ours = evaluate(trained, tmp_path / "gold")
    for name in ("Lemmas", "XPOS", "UFeats"):
        assert 80 < ours[name.lower()] == pytest.approx(100 * official[name].f1)
        assert ours[name.lower()] <= 90


def test_comparison_covers_the_columns_that_both_models_predict(trained, known, new):
    few = [replace(sentence, xpos=None) for sentence in known[:2]]
    weak = Parser(replace(trained.model, morphology=learn_morphology(few, few, seed=0)))
    results = compare(trained, weak, new)
    assert "xpos" not in results
    for name in ("lemmas", "ufeats"):
        assert results[name]["gain"] == pytest.approx(
            evaluate(trained, new)[name] - evaluate(weak, new)[name]
        )
        assert results[name]["p_value"] < 0.01


@pytest.mark.parametrize(
    "damage",
    [
        lambda arrays, metadata: arrays.pop("morphology/weights/edit"),
        lambda arrays, metadata: arrays.update({"morphology/weights/feats": np.zeros(3, np.int8)}),
        lambda arrays, metadata: arrays["morphology/entries/edit"].fill(127),
        lambda arrays, metadata: arrays["morphology/entries/form"].fill(-1),
        lambda arrays, metadata: arrays["morphology/inventory"].fill(32),
        lambda arrays, metadata: metadata["morphology"]["classifiers"].remove("casing"),
    ],
)
def test_a_damaged_morphology_is_refused(trained, tmp_path, damage_model, damage):
    trained.save(tmp_path / "model")
    with pytest.raises(InputError, match="is damaged"):
        load(damage_model(tmp_path / "model", tmp_path / "damaged", damage))
