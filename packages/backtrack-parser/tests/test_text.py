import gc
import io
import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backtrack_parser import load, read_conllu
from backtrack_parser.files import read_input
from backtrack_parser.io.treebank import read_sentences
from backtrack_parser.text import splitting
from backtrack_parser.text.gold import raw_text
from backtrack_parser.text.pauses import Pause
from backtrack_parser.text.scoring import score_segmenter
from rl_core import InputError
from rl_core.runtime.files.model_file import find_model


def rebuilt(conllu):
    def spaces(misc, key, default):
        found = re.search(rf"{key}=([^|]*)", misc)
        return found[1].replace(r"\s", " ").encode().decode("unicode_escape") if found else default

    text, covered = "", 0
    for row in (line.split("\t") for line in conllu.split("\n") if line[:1].isdigit()):
        first, _, last = row[0].partition("-")
        if covered := covered - 1 if covered else 0:
            continue
        covered = int(last) - int(first) + 2 if last else 0
        after = spaces(row[9], "SpacesAfter", "" if "SpaceAfter=No" in row[9] else " ")
        text += spaces(row[9], "SpacesBefore", "") + spaces(row[9], "SpacesInToken", row[1]) + after
    return text


def composed(text):
    return unicodedata.normalize("NFC", text)


PIECES = [
    "du",
    "Au",
    "des",
    "l’eau",
    "don't",
    "10",
    "000",
    ".",
    "«",
    "|",
    "\\",
    "e\u0301",
    "😀",
    "\u200d",
    "左",
    "a@b.fr",
    "http://a.b/c",
]
TEXTS = st.lists(
    st.sampled_from([*PIECES, " ", " ", "\n", "\t", "\xa0", "\u2028"]) | st.text(max_size=3)
).map("".join)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(TEXTS, st.sampled_from(["text", "lines", "words"]), st.sampled_from([7, 2**17]))
def test_any_text_can_be_rebuilt_and_every_span_is_its_word(french, text, split, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splitting, "BLOCK_CHARACTERS", block)
        sentences = french.parse(text, split=split)
    output = "".join(sentence.to_conllu(confidence=True) for sentence in sentences)
    assert composed(rebuilt(output)) == composed(text if text.strip() else "")
    written = [s.words for s in read_sentences(output.split("\n"), None)]
    assert written == [list(map(composed, s.words)) for s in sentences]
    for sentence in sentences:
        assert sentence.text.split() == text[sentence.spans[0][0] : sentence.spans[-1][1]].split()
        for word, span in zip(sentence.words, sentence.spans, strict=True):
            assert text[slice(*span)].split() == word.split() or sentence.spans.count(span) > 1


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(TEXTS | st.sampled_from(["", "Oui."])), st.sampled_from(["text", "lines", "words"]))
def test_a_text_with_a_pause_after_every_line_can_be_rebuilt(french, lines, split):
    lines = [line + "\n" for line in [*lines, "Fin"]]
    sentences = french.parse(french.segment([piece for line in lines for piece in (line, Pause())], split))
    text = "".join(lines)
    assert composed(rebuilt("".join(sentence.to_conllu() for sentence in sentences))) == composed(text)
    for sentence in sentences:
        assert sentence.text.split() == text[sentence.spans[0][0] : sentence.spans[-1][1]].split()


def test_conllu_by_hand(french):
    [first, second] = french.parse(" Il parle du chat.\n\nOui")
    assert [line.split("\t")[:2] + line.split("\t")[9:] for line in first.to_conllu().splitlines()] == [
        ["# newpar"],
        ["# sent_id = 1"],
        ["# text = Il parle du chat."],
        ["1", "Il", r"SpacesBefore=\s"],
        ["2", "parle", "_"],
        ["3-4", "du", "_"],
        ["3", "de", "_"],
        ["4", "le", "_"],
        ["5", "chat", "SpaceAfter=No"],
        ["6", ".", r"SpacesAfter=\n\n"],
        [""],
    ]
    assert (first.heads, first.spans[2:5]) == ([2, 0, 5, 5, 2, 2], [(10, 12), (10, 12), (13, 17)])
    assert second.to_tokenlist().metadata["sent_id"] == "2"


def test_a_line_may_end_within_a_number(french):
    text = "Il a 10\n000 euros\net 2  chats."
    [sentence] = french.parse(text)
    assert (sentence.words[2], sentence.spans[2:4]) == ("10 000", [(5, 11), (12, 17)])
    assert rebuilt(sentence.to_conllu()) == text


def test_typography_changes_no_analysis(english, french):
    plain = "Il a dit : \"c'est l'été des élèves\"."
    for styled in ("Il a dit\u202f: «\xa0c’est l’été des élèves\xa0».", unicodedata.normalize("NFD", plain)):
        [ours], [theirs] = french.parse(styled), french.parse(plain)
        assert (ours.upos, ours.heads) == (theirs.upos, theirs.heads)
    [sentence] = english.parse(
        "“Zork’s dog doesn’t read (https://a.org/x_(y)?q=1) or me@a.org 👩‍👩‍👧🇫🇷🇩🇪👍🏽”", split="lines"
    )
    assert (
        " ".join(sentence.words)
        == "“ Zork ’s dog does n’t read ( https://a.org/x_(y)?q=1 ) or me@a.org 👩‍👩‍👧 🇫🇷 🇩🇪 👍🏽 ”"
    )


def test_the_three_ways_to_split(english):
    text = "It rains. We\nstay home."
    assert [s.text for s in english.parse(text)] == ["It rains.", "We\nstay home."]
    assert [s.text for s in english.parse(text, split="lines")] == ["It rains. We", "stay home."]
    assert [s.words for s in english.parse(text, split="words")] == [
        ["It", "rains.", "We"],
        ["stay", "home."],
    ]


def test_long_input_in_any_pieces_on_any_threads(english):
    text = "The cat, which is old, sleeps. Do you? " * 7000 + "\n\n" + "word " * 2500
    whole = english.parse(text)
    assert english.parse(english.segment(re.findall("(?s).{1,999}", text)), threads=3) == whole
    assert [len(s.words) for s in whole[:14_000]] == [9, 3] * 7000
    assert max(len(s.words) for s in whole) <= 1000
    assert sum(len(s.words) for s in whole[14_000:]) == 2500
    assert len(english.parse("the cat and " * 3400, split="lines")[0].heads) == 10_200


@pytest.mark.parametrize(
    ("name", "content", "is_text"),
    [
        ("notes", "# A heading\n1. First", True),
        ("notes.txt", "1\tFirst", True),
        ("saved.txt", "# text = a\n1\ta" + "\t_" * 8, False),
        ("input", "\n1\ta" + "\t_" * 8, False),
    ],
)
def test_text_is_told_from_conllu(english, tmp_path, name, content, is_text):
    (tmp_path / name).write_text(content)
    assert (next(read_input(english, tmp_path / name)).spans is not None) == is_text


def test_conllu_that_lost_its_tabs_is_not_taken_for_text(english, tmp_path):
    (tmp_path / "input").write_text("1 a" + " _" * 8)
    with pytest.raises(InputError, match="10 columns"):
        list(read_input(english, tmp_path / "input"))


@pytest.mark.parametrize(
    ("name", "treebank", "least"), [("fr", "fr_sequoia", (99, 90, 88)), ("en", "en_ewt", (99, 86, 82))]
)
def test_the_included_models_by_the_official_scorer(shared_data, name, treebank, least):
    from udtools import udeval

    assert find_model(name, "backtrack-parser").stat().st_size <= 16e6
    gold = list(read_conllu(shared_data / "ud" / treebank / "dev.conllu.xz"))
    files = [
        io.StringIO("".join(s.to_conllu() for s in side))
        for side in (gold, load(name).parse(raw_text(gold)[0]))
    ]
    scores = udeval.evaluate(*(udeval.load_conllu(file, "file", {}) for file in files))
    assert all(
        100 * scores[measure].f1 >= bar
        for measure, bar in zip(("Words", "Sentences", "LAS"), least, strict=True)
    )
    ours = score_segmenter(load(name).model.segmenter, gold)
    assert [ours["tokens"], ours["sentences"]] == pytest.approx(
        [100 * scores[m].f1 for m in ("Tokens", "Sentences")]
    )


def test_an_endless_range_of_words_is_refused():
    with pytest.raises(InputError, match="the ID is"):
        list(read_sentences(["1-" + "9" * 5000 + "\tdu" + "\t_" * 8, "1\tde" + "\t_" * 8], None))


@pytest.mark.parametrize("beam", [1, 2])
def test_parsing_leaves_no_cycles_to_hold_memory(beam):
    parser = load("en")
    parser.parse("The cat sleeps.", beam=beam).pop().to_conllu(), gc.collect(), gc.disable()
    try:
        assert "\tsleeps\tsleep\tVERB\t" in parser.parse("The cat sleeps.", beam=beam)[0].to_conllu()
        assert gc.collect() == 0
    finally:
        gc.enable()
