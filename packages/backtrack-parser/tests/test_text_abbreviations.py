"""A user's own abbreviations."""

import unicodedata
from dataclasses import replace
from pathlib import Path

import pytest

import backtrack_parser
from backtrack_parser.text.abbreviations import read_abbreviations
from backtrack_parser.text.lexicon import Lexicon
from backtrack_parser.text.splitting import split_text
from rl_core import InputError


@pytest.fixture(scope="module")
def english():
    lexicon = Lexicon.count([("the", "DET"), ("we", "PRON"), ("long", "ADJ")])
    return replace(backtrack_parser.load("en").model.segmenter, abbreviations=(), lexicon=lexicon)


def sentences(segmenter, text):
    return [sentence.words for sentence in split_text([text], segmenter, by_line=False)]


@pytest.mark.parametrize(
    ("entry", "written"),
    [
        ("Comdr.", "Comdr."),
        ("Comdr", "Comdr."),
        ("comdr.", "Comdr."),
        ("Comdr.", "COMDR."),
        ("Dipl.-Ing.", "Dipl.-Ing."),
        ("Gén.", unicodedata.normalize("NFD", "Gén.")),
    ],
)
def test_a_listed_word_keeps_its_stop_and_its_sentence(english, entry, written):
    found = sentences(english.with_abbreviations([entry]), f"We met {written} Long there.")
    assert found == [["We", "met", written, "Long", "there", "."]]


def test_a_list_adds_to_what_was_known_and_leaves_the_original(english):
    text = "We met the porter. Long days followed."
    listed = english.with_abbreviations(["porter."]).with_abbreviations(["Comdr."])
    assert len(sentences(listed, text)) == 1
    assert len(sentences(english, text)) == 2
    assert len(sentences(listed, text.replace("porter", "reporter"))) == 2


def test_a_function_word_or_a_blank_line_still_ends_the_sentence(english):
    listed = english.with_abbreviations(["Comdr."])
    assert len(sentences(listed, "Ask the Comdr. We will wait.")) == 2
    assert len(sentences(listed, "Ask the Comdr.\n\nLong days followed.")) == 2
    assert len(sentences(listed, "Ask Comdr. The Rock about it.")) == 1


def test_an_entry_may_need_a_number_or_have_several_words(english):
    listed = english.with_abbreviations(["plate #", "z. B."])
    assert sentences(listed, "See plate. 4 here.") == [["See", "plate.", "4", "here", "."]]
    assert len(sentences(listed, "He broke the plate. Long days followed.")) == 2
    assert sentences(listed, "Take z.\nB. Long today") == [["Take", "z.", "B.", "Long", "today"]]


@pytest.mark.parametrize("entries", ["Comdr.", ["Dr., Mr."], ["."], [""], [3], ["x" * 41]])
def test_what_is_no_list_of_abbreviations_is_refused(english, entries):
    with pytest.raises(InputError, match="abbreviation"):
        english.with_abbreviations(entries)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_may_have_comments_blank_lines_and_any_line_ending(tmp_path, encoding):
    path = tmp_path / "list.txt"
    path.write_bytes("# Mine\r\n\r\n  Gén. \r\nfig #\r\nca. # circa\rz.  B.\t".encode(encoding))
    assert read_abbreviations(path) == ["Gén.", "fig. #", "ca.", "z. B."]


def test_a_wrong_line_is_named(tmp_path):
    path = tmp_path / "list.txt"
    path.write_text("Dr.\nGén., Mr.\n", "cp1252")
    with pytest.raises(InputError, match=r"line 2: 'Gén\., Mr\.' is not one abbreviation"):
        read_abbreviations(path, "cp1252")


@pytest.mark.parametrize(("name", "entry"), [("en", "Mrs."), ("fr", "av.")])
def test_the_included_lists_can_be_read(name, entry):
    assert entry in read_abbreviations(
        Path(backtrack_parser.__file__).parent / "models" / f"{name}.abbreviations.txt"
    )
