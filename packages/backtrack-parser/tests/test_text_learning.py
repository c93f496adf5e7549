"""What a segmenter learns from a treebank, on small made-up languages."""

import random
from dataclasses import replace

import numpy as np
import pytest

from backtrack_parser import Parser, load, read_conllu
from backtrack_parser.io.treebank import read_sentences
from backtrack_parser.text import prose
from backtrack_parser.text.characters import describe
from backtrack_parser.text.classifier import NO_ROW, Examples, fit
from backtrack_parser.text.learning import learn_segmenter
from backtrack_parser.text.lexicon import LATTICE_COLUMNS, Lexicon, tag_number
from backtrack_parser.text.scoring import score_segmenter
from backtrack_parser.text.segmenter import Segmenter
from backtrack_parser.text.spans import FORM, N_SHARED, word_attributes
from backtrack_parser.text.splitting import split_text
from rl_core import InputError

WORDS = {
    "DET": ["the", "a", "this", "every"],
    "NOUN": ["dog", "garden", "letter", "window", "teacher", "river", "answer", "plan", "stone", "engine"],
    "VERB": ["sees", "finds", "opens", "likes", "paints", "moves", "asks", "calls"],
    "PROPN": ["Anna", "Boris", "Chen", "Dara", "Emil"],
    "PRON": ["it", "she", "he"],
}


def treebank_of(sentences):
    """Each token is its form, whether a space follows it, and its words with their tags."""
    lines = []
    for tokens in sentences:
        number = 1
        for form, space, words in tokens:
            misc = "_" if space else "SpaceAfter=No"
            if len(words) > 1:
                lines.append(f"{number}-{number + len(words) - 1}\t{form}" + "\t_" * 7 + f"\t{misc}")
                misc = "_"
            for word, tag in words:
                lines.append(f"{number}\t{word}\t_\t{tag}" + "\t_" * 5 + f"\t{misc}")
                number += 1
        lines.append("")
    return list(read_sentences(lines, None))


def token(form, tag="NOUN", space=True):
    return form, space, [(form, tag)]


def shown(segmenter, text):
    return " | ".join(" ".join(sentence.words) for sentence in split_text([text], segmenter, by_line=False))


def plain_sentence(rng):
    """Its only signs are a comma and a full stop, with a space before each."""
    clauses = [[*rng.choice([["DET", "NOUN"], ["PROPN"], ["PRON"]]), "VERB", "DET", "NOUN"] for _ in range(2)]
    tags = clauses[0] if rng.random() < 0.5 else [*clauses[0], ",", *clauses[1]]
    tokens = [token(",", "PUNCT") if tag == "," else token(rng.choice(WORDS[tag]), tag) for tag in tags]
    tokens[0] = token(tokens[0][0].capitalize(), tags[0])
    return [*tokens, token(".", "PUNCT")]


@pytest.fixture(scope="module")
def plain_treebank():
    rng = random.Random(0)
    return treebank_of([plain_sentence(rng) for _ in range(500)])


@pytest.fixture(scope="module")
def plain(plain_treebank):
    return learn_segmenter(plain_treebank, [], seed=0)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("She sees the dog, he moves. It opens!", "She sees the dog , he moves . | It opens !"),
        ("Who paints it? Anna paints it.", "Who paints it ? | Anna paints it ."),
        ("« It opens. » She moves the stone.", "« It opens . » | She moves the stone ."),
        ("„It opens.“ She moves the stone.", "„ It opens . “ | She moves the stone ."),
        ("The dog—a stone—moves.", "The dog — a stone — moves ."),
        ("“It opens?” asks Boris. He moves a stone.", "“ It opens ? ” asks Boris . | He moves a stone ."),
        ("She opens table.ods or the 4WD.", "She opens table.ods or the 4WD ."),
        ("He finds NO2. It moves 7%.", "He finds NO2 . | It moves 7 % ."),
        ("He likes plan Q. She finds k = 4.", "He likes plan Q . | She finds k = 4 ."),
        ("It opens। She moves the stone।", "It opens । | She moves the stone ।"),
    ],
)
def test_typography_that_the_treebank_lacks(plain, text, expected):
    assert shown(plain, text) == expected


def test_a_script_without_spaces_with_its_other_signs_and_wrapped_lines():
    rng = random.Random(0)
    words = ["我们", "喜欢", "北京", "的", "天气", "大学生", "很", "好"]
    sentences = treebank_of(
        [[token(word, space=False) for word in [*rng.choices(words, k=5), "。"]] for _ in range(200)]
    )
    segmenter = learn_segmenter(sentences, [], seed=0)
    assert score_segmenter(segmenter, sentences) == {"tokens": 100, "words": 100, "sentences": 100}
    assert (
        shown(segmenter, "天气好？很好！「我们喜欢。」北京好。")
        == "天气 好 ？ | 很 好 ！ | 「 我们 喜欢 。 」 | 北京 好 。"
    )

    text = "大学生很喜欢北京的天气。"
    for at in range(1, len(text)):
        assert shown(segmenter, f"{text[:at]}\n{text[at:]}") == "大学生 很 喜欢 北京 的 天气 。"
    [sentence] = split_text(["我们喜\r\n  欢北京。"], segmenter, by_line=False)
    assert (sentence.text, sentence.spans[1:3]) == ("我们喜欢北京。", [(2, 8), (8, 10)])
    assert "SpaceAfter=No|SpacesInToken=喜\\r\\n\\s\\s欢\n" in sentence.to_conllu()
    assert shown(segmenter, "北\n\n京") == "北 | 京"


def test_words_with_spaces_are_told_apart_by_their_accents_and_may_be_wrapped():
    rng = random.Random(0)
    words = ["bàn ghế", "bán", "ghế", "xe đạp", "mua", "nhà cửa"]
    sentences = treebank_of([[*map(token, rng.choices(words, k=5)), token(".")] for _ in range(200)])
    segmenter = learn_segmenter(sentences, [], seed=0)
    assert segmenter.segment("mua bàn ghế bán ghế.").forms == ["mua", "bàn ghế", "bán", "ghế", "."]
    assert segmenter.segment("mua xe \n  đạp bán nhà\ncửa").forms == ["mua", "xe đạp", "bán", "nhà cửa"]
    assert segmenter.segment("mua xe\nđạp", by_line=True).forms == ["mua", "xe", "đạp"]


def test_prefixes_and_suffixes_come_off_new_stems(tmp_path):
    rng = random.Random(0)
    prefixes = {"": [], "wa": ["wa"], "wal": ["wa", "al"], "li": ["li"]}

    def inflected():
        stem = "".join(rng.choices("bdgkmnrstaeiou", k=4))
        written, words = rng.choice(list(prefixes.items()))
        if rng.random() < 0.3:
            return f"{written}{stem}thu", True, [(word, "X") for word in [*words, stem + "h", "huwa"]]
        return written + stem, True, [(word, "X") for word in [*words, stem]]

    segmenter = learn_segmenter(treebank_of([[inflected() for _ in range(6)] for _ in range(100)]), [], 0)
    Parser(replace(load("fr").model, segmenter=segmenter)).save(tmp_path / "model")
    for one in (segmenter, load(tmp_path / "model").model.segmenter):
        assert shown(one, "walkotob limodun sunirthu wagamerthu") == (
            "wa al kotob li modun sunirh huwa wa gamerh huwa"
        )


def test_a_saved_segmenter_is_whole_and_a_damaged_lexicon_is_refused(plain, tmp_path, damage_model):
    segmenter = plain.with_abbreviations(["approx."])
    Parser(replace(load("fr").model, segmenter=segmenter)).save(tmp_path / "model")
    loaded = load(tmp_path / "model").model.segmenter
    np.testing.assert_equal(loaded.weights, segmenter.weights)
    np.testing.assert_equal(vars(replace(loaded.lexicon)), vars(replace(segmenter.lexicon)))
    assert replace(loaded, weights=None, lexicon=None) == replace(segmenter, weights=None, lexicon=None)

    def reverse_keys(arrays, metadata):
        arrays["segmenter/keys"] = arrays["segmenter/keys"][::-1].copy()

    with pytest.raises(InputError, match="is damaged"):
        load(damage_model(tmp_path / "model", tmp_path / "damaged", reverse_keys))


def test_a_few_sentences_in_another_style_teach_new_words_and_undo_nothing(plain, plain_treebank):
    few = treebank_of([[token("dog"), token("."), token("The"), token("quasar"), token("Moves")]] * 30)
    tuned = learn_segmenter(few, few[:1], seed=0, base=plain)
    assert score_segmenter(tuned, plain_treebank) == {"tokens": 100, "words": 100, "sentences": 100}
    assert plain.lexicon.tags_of(["quasar"]) == [0]
    assert tuned.lexicon.tags_of(["quasar", "sees"]) == [tag_number("NOUN"), tag_number("VERB")]


def test_fine_tuning_the_english_model_keeps_its_scores(shared_data):
    dev = list(read_conllu(shared_data / "ud" / "en_ewt" / "dev.conllu.xz"))
    base = load("en").model.segmenter
    before = score_segmenter(base, dev[30:])
    after = score_segmenter(learn_segmenter(dev[:30], dev[:1], seed=0, base=base), dev[30:])
    assert after["words"] > before["words"] - 0.05
    assert after["sentences"] > before["sentences"] - 0.3


def test_prose_shows_its_abbreviations():
    paragraphs = ["Hr. Berg kam z.B. heute. Er sah es gut. Gut so, bzw. gut genug. Das war."] * 6
    # "gut" also stands without a stop, and "war" ends paragraphs.
    assert prose.find_abbreviations(paragraphs + ["heute ist genug da"] * 6) == ["Hr.", "z.B.", "bzw."]
    assert prose.find_abbreviations(paragraphs[:4]) == []


def test_prose_shows_the_tags_of_new_words(plain):
    paragraphs = ["She sees the dog. He finds a river. She zorks the blick. He zorks a blick."] * 3
    guessed = prose.guess_tags(paragraphs, plain)
    assert guessed.tags_of(["zorks", "blick", "dog"]) == [tag_number("VERB"), tag_number("NOUN"), 0]


def test_prose_shows_who_speaks_after_a_question(plain_treebank):
    paragraphs = ['"It opens," Anna mutters to the dog.', '"It opens." Anna wanders to the dog.'] * 100
    segmenter = learn_segmenter(plain_treebank[:100], [], seed=0, unlabelled=paragraphs)
    assert shown(segmenter, '"It moves?" Chen mutters to the teacher.').count("|") == 0
    assert shown(segmenter, '"It moves?" Chen wanders to the teacher.').count("|") == 1


def test_the_lattice_by_hand():
    # Of 16 words, "ab" and "c" cost ln(17/7) each and "a" and "bc" cost ln(17) each; "abc" is unknown.
    lexicon = Lexicon.count([("ab", "X")] * 7 + [("c", "X")] * 7 + [("a", "X"), ("bc", "X")])
    segmenter = Segmenter(np.zeros(0, np.float32), unspaced=(0,), lexicon=lexicon)
    columns = dict(
        zip(LATTICE_COLUMNS, segmenter.find_atoms(describe("abc")).attributes.T[N_SHARED:], strict=True)
    )
    assert columns["ending"].tolist() == [1, 2, 2]
    assert columns["starting"].tolist() == [2, 2, 1]
    assert columns["crossing"].tolist() == [2, 2, 0]
    # "ab c" beats "a bc" by 2 ln 7 = 3.9, which is -2 and 1 steps of 3, rounded down, from the middle at 7.
    assert columns["margin"].tolist() == [5, 8, 0]


def test_a_form_has_the_hash_that_saved_models_rely_on():
    key = 1
    for letter in "ran":
        key = (key ^ ord(letter)) * 0x2545F4914F6CDD1D % 2**64
        key -= 2**64 * (key >= 2**63)
        key ^= key >> 31
    assert word_attributes(["ran", "RÄN"])[:, FORM].tolist() == [key, key]


def test_one_step_of_learning_by_hand():
    # Both options have probability 1/2, so each error is 1/2, and each step is 0.1 * 0.5 / sqrt(0.75 + 0.25).
    examples = Examples(np.array([[0, NO_ROW], [1, 2]], np.int32), np.array([False, True]), np.array([2]))
    weights = np.zeros(4, np.float32)
    fit([examples], weights, inertia=0.75, epochs=1, dropout=0, random=np.random.default_rng(0))
    assert weights == pytest.approx([-0.05, 0.05, 0.05, 0])


@pytest.mark.parametrize("unlabelled", [["No quotation is here."], [" ", "..."]])
def test_one_sentence_and_hardly_any_prose_suffice(plain_treebank, unlabelled):
    segmenter = learn_segmenter(plain_treebank[:1], [], seed=0, unlabelled=unlabelled)
    assert shown(segmenter, "It opens") == "It opens"


def test_a_file_without_blank_lines_is_sampled_by_its_lines():
    assert prose.sample_paragraphs(["0123456789\n" * 3000], n_characters=10_001) == ["0123456789"] * 1000
