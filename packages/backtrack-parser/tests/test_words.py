from dataclasses import replace

import numpy as np
import pytest

from backtrack_parser import Sentence
from rl_core import InputError


def tree(text):
    """Read words that are written as form/UPOS/HEAD/DEPREL."""
    words, tags, heads, labels = map(list, zip(*(word.split("/") for word in text.split()), strict=True))
    return Sentence(words, tags, list(map(int, heads)), labels)


def test_a_word_has_its_columns_and_its_relatives():
    sentence = tree("Old/ADJ/2/amod dogs/NOUN/3/nsubj sleep/VERB/0/root")
    sentence.feats = ["_", "Number=Plur", "Mood=Ind|Tense=Pres"]
    old, dogs, sleep = sentence
    assert (dogs.form, dogs.upos, dogs.deprel, dogs.lemma, dogs.span) == ("dogs", "NOUN", "nsubj", None, None)
    assert (old.features, sleep.features) == ({}, {"Mood": "Ind", "Tense": "Pres"})
    assert (dogs.head, dogs.children, dogs.subtree, sleep.head) == (sleep, [old], [old, dogs], None)
    assert set(sentence) == {old, dogs, sleep}
    assert old not in tree("Old/ADJ/0/root")
    assert Sentence([])


def test_subtrees_match_brute_force(random_tree):
    heads = random_tree(np.random.default_rng(0), 30, projective=False)
    words = list(Sentence(["w"] * 30, heads=heads))

    def ancestors(index):
        return {index} | (ancestors(heads[index] - 1) if heads[index] else set())

    for word in words:
        assert word.subtree == [other for other in words if word.index in ancestors(other.index)]


def test_a_faulty_tree_is_reported_or_at_least_ends():
    assert len(next(iter(Sentence(["a", "b"], heads=[2, 1]))).subtree) == 2
    with pytest.raises(InputError, match="HEAD is 5"):
        _ = next(iter(Sentence(["a"], heads=[5]))).head
    with pytest.raises(InputError, match="need tags and a tree"):
        Sentence(["a"]).noun_phrases()


@pytest.mark.parametrize(
    ("analysis", "phrases"),
    [
        (
            "My/PRON/2/nmod:poss aunt/NOUN/7/nmod:poss 's/PART/2/case very/ADV/5/advmod old/ADJ/7/amod "
            "tea/NOUN/7/compound pot/NOUN/0/root on/ADP/10/case the/DET/10/det shelf/NOUN/7/nmod "
            "./PUNCT/7/punct",
            ["My aunt 's very old tea pot", "the shelf"],
        ),
        (
            "Ann/PROPN/6/nsubj Lee/PROPN/1/flat and/CCONJ/4/cc I/PRON/1/conj are/AUX/6/cop pals/NOUN/0/root",
            ["Ann Lee", "I", "pals"],
        ),
        (
            "un/DET/2/det père/NOUN/0/root calme/ADJ/2/amod et/CCONJ/6/cc très/ADV/6/advmod fier/ADJ/3/conj "
            "de/ADP/9/case son/DET/9/det fils/NOUN/6/obl:arg",
            ["un père calme et très fier", "son fils"],
        ),
        ("Il/PRON/2/expl:subj pleut/VERB/0/root", []),
    ],
)
def test_noun_phrases_by_hand(analysis, phrases):
    assert [phrase.text for phrase in tree(analysis).noun_phrases()] == phrases


def test_noun_phrases_hold_their_head_and_never_overlap(random_tree):
    rng = np.random.default_rng(0)
    for _ in range(100):
        tags = rng.choice(["NOUN", "ADJ", "PUNCT", "CCONJ"], 9).tolist()
        labels = rng.choice(["amod", "nmod", "nmod:poss", "conj", "punct", "flat"], 9).tolist()
        phrases = Sentence(["w"] * 9, tags, random_tree(rng, 9, projective=False), labels).noun_phrases()
        indices = [word.index for phrase in phrases for word in phrase]
        assert indices == sorted(set(indices))
        assert all(phrase.head in phrase.words and {*phrase} <= {*phrase.head.subtree} for phrase in phrases)


def test_words_and_phrases_know_their_place_in_the_text(french):
    text = "Oui. L'ami du\nvoisin dort."
    analysis = tree(
        "L'/DET/2/det ami/NOUN/6/nsubj de/ADP/5/case le/DET/5/det voisin/NOUN/2/nmod dort/VERB/0/root "
        "./PUNCT/6/punct"
    )
    sentence = replace(analysis, placement=list(french.segment(text))[1].placement)
    assert [text[slice(*word.span)] for word in sentence] == ["L'", "ami", "du", "du", "voisin", "dort", "."]
    assert [(phrase.text, phrase.span, phrase.head.form) for phrase in sentence.noun_phrases()] == [
        ("L'ami", (5, 10), "ami"),
        ("du voisin", (11, 20), "voisin"),
    ]


def test_many_texts_are_parsed_as_each_would_be_alone(french):
    texts = ["Il pleut. Le chat dort", "", " \n", "Il parle du chat."]
    together = french.parse_texts(iter(texts), threads=2)
    alone = [french.parse(text) for text in texts]
    assert together == alone
    assert [len(sentences) for sentences in together] == [2, 0, 0, 1]
    assert together[3][0].spans == alone[3][0].spans
    with pytest.raises(InputError, match="threads"):
        french.parse_texts(texts, threads=0)


@pytest.mark.parametrize(
    ("texts", "cause"), [("Oui.", "a list of texts"), (["Oui.", None], "text 2 is None")]
)
def test_what_is_not_a_list_of_texts_is_refused(french, texts, cause):
    with pytest.raises(InputError, match=cause):
        french.parse_texts(texts)
