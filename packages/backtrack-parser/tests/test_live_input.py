"""What is answered while a pipe stays open."""

import io
import json
from dataclasses import replace

import pytest

from backtrack_parser import Parser
from backtrack_parser.files import ParseOptions, parse_file
from backtrack_parser.reading.table import read_file
from rl_core import InputError


@pytest.fixture
def converse(monkeypatch):
    """Send messages, each followed by a pause. Return what was written in each pause, and after the end."""

    def run(command, *messages):
        out = io.StringIO()
        ends = [0]

        def blocks(path):
            for message in messages:
                yield message.encode()
                yield b""
                ends.append(out.tell())

        monkeypatch.setattr("rl_core.runtime.files.text.read_blocks", blocks)
        command(out)
        return [out.getvalue()[start:end] for start, end in zip(ends, [*ends[1:], None], strict=True)]

    return run


@pytest.fixture(params=[1, 2], ids=["one thread", "two threads"])
def texts(english, converse, request):
    def run(*messages, kind="auto"):
        options = ParseOptions(kind, "json")
        answers = converse(lambda out: parse_file(english, "-", out, options, request.param), *messages)
        return [[json.loads(line)["text"] for line in answer.splitlines()] for answer in answers]

    return run


def test_a_line_that_ends_a_sentence_is_answered_at_once(texts):
    assert texts("The dog barked.\n", "It rains. Why?\n", 'He (our cook) said "No!"\n') == [
        ["The dog barked."],
        ["It rains.", "Why?"],
        ['He (our cook) said "No!"'],
        [],
    ]


def test_half_a_sentence_waits_for_the_rest(texts):
    assert texts("We met Mr.\n", "Smith at the\n", "station.\n") == [
        [],
        [],
        ["We met Mr.\nSmith at the\nstation."],
        [],
    ]
    assert texts("It rains. We stay at\n", "home") == [["It rains."], [], ["We stay at\nhome"]]


def test_a_line_that_ends_in_a_listed_abbreviation_waits(english, converse):
    segmenter = english.model.segmenter.with_abbreviations(["Mrs.", "fig. #"])
    parser = Parser(replace(english.model, segmenter=segmenter))
    messages = ["We met Mrs.\n", "Smith.\n", "I ate a fig.\n"]
    answers = converse(lambda out: parse_file(parser, "-", out, ParseOptions(output="json")), *messages)
    assert [answer and json.loads(answer)["text"] for answer in answers] == [
        "",
        "We met Mrs.\nSmith.",
        "I ate a fig.",
        "",
    ]


def test_a_blank_line_ends_any_sentence(texts):
    assert texts("A heading\n", "\n", "Another\n\nand\n") == [[], ["A heading"], ["Another"], ["and"]]


@pytest.mark.parametrize("kind", ["lines", "words"])
def test_each_line_is_answered_when_lines_are_sentences(texts, kind):
    assert texts("no stop\n", "\n", "two\nlines\nand a ha", "lf\n", kind=kind) == [
        ["no stop"],
        [],
        ["two", "lines"],
        ["and a half"],
        [],
    ]


@pytest.mark.parametrize("count", [99, 100, 101, 200])
def test_any_number_of_lines_at_once_is_answered(texts, count):
    assert texts("Go on\n" * count, kind="lines") == [["Go on"] * count, []]


def test_conllu_is_known_after_a_lone_comment_and_answered_at_its_blank_line(texts):
    def word(number, form):
        return f"{number}\t{form}" + "\t_" * 8 + "\n"

    messages = ["# a note\n", word(1, "Yes"), "\n" + word(1, "Go"), word(2, "on") + "\n"]
    assert texts(*messages) == [[], [], ["Yes"], ["Go on"], []]


@pytest.mark.parametrize("kind", ["text", "lines", "words"])
def test_a_paragraph_is_marked_whichever_side_of_a_pause_its_blank_line_is(english, converse, kind):
    messages = ["Go .\n", "Sit .\n", "\n", "Run .\n\n", "Stop .\n"]
    answers = converse(lambda out: parse_file(english, "-", out, ParseOptions(kind)), *messages)
    assert [answer.startswith("# newpar") for answer in answers if answer] == [True, False, True, True]


def test_read_answers_each_row_and_each_line(english, converse):
    def words(*messages):
        answers = converse(lambda out: read_file(english, "-", out, as_json=True), *messages)
        return [[json.loads(line)["word"] for line in answer.splitlines()] for answer in answers]

    assert words("id;sentence\n", "1;Go on\n", "2;Yes, sir\n") == [[], ["Go", "on"], ["Yes,", "sir"], []]
    assert words("Go on\n", "Yes\n") == [["Go", "on"], ["Yes"], []]
    with pytest.raises(InputError, match="line 2: this is a table's header"):
        words("Study 1\n", "id;sentence\n")
