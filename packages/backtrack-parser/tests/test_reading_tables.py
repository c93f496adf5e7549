import csv
import io
import json
import random

import pytest

from backtrack_parser import read
from backtrack_parser.reading.table import read_file
from rl_core import InputError

TEXTS = {"a": "the old man the boat", "b": "the old sailor man the boat"}


@pytest.fixture
def measured(incremental, tmp_path):
    def run(content, name="items.csv", **options):
        (tmp_path / name).write_text(content, "utf-8")
        read_file(incremental, tmp_path / name, out := io.StringIO(), as_json=True, **options)
        return [json.loads(line) for line in out.getvalue().splitlines()]

    return run


def _long_rows(form, first=1):
    return [
        form.format(person=person, text=name, at=at, word=word, whole=text)
        for person in ("p1", "p2")
        for name, text in TEXTS.items()
        for at, word in enumerate(text.split(), first)
    ]


@pytest.mark.parametrize(
    "content",
    ['item,word,Sentence\n007,=A1,"the man, =B2"\n', "Study 1\nitem;word;Sentence\n\n007;=A1;the man, =B2\n"],
)
def test_item_columns_pass_through_as_text(incremental, tmp_path, content):
    (tmp_path / "items").write_text(content, "utf-16", newline="\r\n")
    read_file(incremental, tmp_path / "items", out := io.StringIO())
    rows = list(csv.DictReader(io.StringIO(out.getvalue())))
    assert [(r["item"], r["word"], r["position"], r["parser_word"]) for r in rows] == [
        ("007", "'=A1", str(n), word) for n, word in enumerate(["the", "man,", "'=B2"], 1)
    ]
    with pytest.raises(InputError, match="no column is named stimulus"):
        read_file(incremental, tmp_path / "items", out, column="Stimulus")


def test_json_gives_every_cell_exactly(incremental, tmp_path):
    (tmp_path / "items.tsv").write_text('id\tid\tsentence\n-x1\t007\t"Stop," =B2\n+y\t8\tthe "man\n')
    read_file(incremental, tmp_path / "items.tsv", out := io.StringIO(), as_json=True)
    rows = [json.loads(line) for line in out.getvalue().splitlines()]
    assert [(row["id"], row["id_2"], row["position"], row["word"]) for row in rows] == [
        ("-x1", "007", 1, '"Stop,"'),
        ("-x1", "007", 2, "=B2"),
        ("+y", "8", 1, "the"),
        ("+y", "8", 2, '"man'),
    ]


@pytest.mark.parametrize(
    ("header", "form", "first", "options"),
    [
        ("who,item,Condition,zone,word", "{person},7,{text},{at},{word}", 1, {}),
        ("who\tcond\tIA_ID\tIA_LABEL", "{person}\t{text}\t{at}.0\t{word} ", 0, {}),
        ("who,sentence,word_pos,word", "{person},{text}1,{at},{word}", 1, {}),
        ("who,Sentence,WordPosition,EachWord", "{person},{whole},{at},{word}", 1, {"column": "EachWord"}),
        ("who;n;cond;text", "{person};{at};{text};{word}", 1, {"position": "n"}),
        ("who,n,v,mot", "{person},{at},{text},{word}", 1, {"column": "mot", "item": ["v"], "position": "N"}),
        ("who,n,sentence", "{person},{at},{whole}", 1, {"position": "n"}),
    ],
)
def test_each_row_of_a_word_gets_its_measures_in_context(measured, incremental, header, form, first, options):
    whole = [word for words in read(incremental, TEXTS.values()) for word in words] * 2
    # The rows are shuffled, and one participant's first is dropped.
    pairs = list(zip(_long_rows(form, first), whole, strict=True))[1:]
    random.Random(0).shuffle(pairs)
    rows = measured("\n".join([header, *(line for line, _ in pairs)]), **options)
    assert [row["who"] for row in rows] == [line[:2] for line, _ in pairs]
    for row, (_, word) in zip(rows, pairs, strict=True):
        assert (row["position"], row["total_actions"]) == (word.position, word.total_actions)
        assert row["attachment_entropy"] == pytest.approx(word.attachment_entropy, abs=1e-3)


def test_without_positions_each_run_of_rows_is_an_item(measured, incremental):
    rows = measured("\n".join(["version,word", *_long_rows("{text},{word}")]), item=["version"])
    whole = [word for words in read(incremental, TEXTS.values()) for word in words] * 2
    assert [(row["position"], row["upos"]) for row in rows] == [(word.position, word.upos) for word in whole]


def test_a_region_sums_over_its_words(measured, incremental):
    rows = measured("item\tregion\tposition\n1\tthe old\t1\n1\tman the boat\t2\n", name="regions.dat")
    [words] = read(incremental, [TEXTS["a"]])
    actions = [word.total_actions for word in words]
    assert [row["total_actions"] for row in rows] == [sum(actions[:2]), sum(actions[2:])]


def test_positions_may_count_on_through_the_items(measured):
    rows = measured("sent_id,word_id,word\n1,1,the\n1,2,man\n2,3,a\n2,4,boat\n")
    assert [row["position"] for row in rows] == [1, 2, 1, 2]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("rt,word\n1,the\n2,old\n", {}, "has a word on each row.*--item"),
        ("id,mot\n1,the\n1,old\n1,man.\n", {"column": "mot"}, "has a word on each row"),
        ("item,zone,word\n1,1,the\n1,1,a\n", {}, "line 3: word 1 of item 1 is 'a' here, and 'the' above"),
        ("item,zone,word\n1,1,the\n1,3,man\n", {}, "item 1 has no row for word 2"),
        ("item,zone,word\n1,2,old\n1,3,man\n", {}, "item 1 has no row for word 1"),
        ("item,zone,word\n1,one,the\n", {}, "line 2: a word's position must be a whole number"),
        ("item,zone,word\n1,1,the\n,2,man\n", {}, "line 3: the column item is empty"),
        ("id,word\n1,the\n1,man\n1,the\n1,man\n", {"item": ["id"]}, "repeat.*--position"),
        ("id,word\n1,the\n1,the\n1,man\n1,man\n", {"item": ["id"]}, "repeat.*--position"),
        ("id,word\n1,the\n", {"item": ["story"]}, "no column is named story; the columns are id, word"),
        ("n,sentence\n0,the man\n", {"position": "n"}, "line 2: there is no word 0"),
        ("The\nold\nman\nsails.\n", {"name": "words.txt"}, "most lines hold a single word"),
    ],
)
def test_words_that_cannot_be_put_together_are_refused(measured, content, options, message):
    with pytest.raises(InputError, match=message):
        measured(content, **options)


def test_the_command_takes_several_item_columns(run_tool, incremental, tmp_path):
    incremental.save(tmp_path / "model")
    (tmp_path / "rts.csv").write_text("\n".join(["set,v,n,word", *_long_rows("7,{text},{at},{word}")]))
    options = ["--item", "set", "--item", "v", "--position", "n"]
    done = run_tool("backtrack-parser", "read", tmp_path / "model", tmp_path / "rts.csv", *options)
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert [row["position"] for row in rows] == [row["n"] for row in rows] == list("12345123456" * 2)
