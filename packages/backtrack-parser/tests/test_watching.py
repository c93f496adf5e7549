import csv
import io
import json
import shutil
from xml.etree import ElementTree

import pytest

from backtrack_parser import Sentence, load, read, train
from backtrack_parser.drawing import trace_html, trace_lines
from backtrack_parser.reading.counts import WordCounts, count_steps
from backtrack_parser.reading.table import read_file
from backtrack_parser.transitions import BACK, FIRST_TAG, LEFT, NO_BACK, RIGHT, SHIFT
from rl_core import InputError

HOSTILE = '</script><img src=x onerror="window.ran=1">&\x01'


@pytest.fixture(scope="module")
def reader(treebank, small):
    return train(treebank, settings=small(back_to="least-certain"))


def test_a_trace_ends_in_the_parse(reader, unseen):
    traces = reader.trace([sentence.words for sentence in unseen[:40]])
    assert sum(trace.sentence.backs for trace in traces) > 0
    for trace in traces:
        sentence, last = trace.sentence, trace.steps[-1].after
        assert (last.upos, [head or 0 for head in last.heads]) == (sentence.upos, sentence.heads)
        assert (len(trace.steps), last.backs, last.stack) == (sentence.actions, sentence.backs, [])
        assert all(
            next(iter(s.q_values.items())) == (s.action.split()[0], 0) for s in trace.steps if s.q_values
        )
        assert sum("<< BACK to" in line for line in trace_lines(trace)) == sentence.backs


@pytest.mark.parametrize("name", ["reader", "en"])
def test_feeding_words_gives_the_states_of_the_whole_parse(reader, unseen, name):
    parser = reader if name == "reader" else load(name)
    lookahead = parser.info["settings"]["lookahead"]
    for sentence in unseen[:20]:
        [trace], fed = parser.trace([sentence.words]), parser.reader()
        for count, word in enumerate(sentence.words, 1):
            so_far = fed.feed(word)
            assert so_far.position == max(count + 1 - lookahead, 1)
            if so_far.actions:
                whole = trace.steps[so_far.actions - 1].after
                assert (so_far.upos, so_far.heads, so_far.stack) == (
                    whole.upos[:count],
                    whole.heads[:count],
                    whole.stack,
                )
        assert fed.finish() == trace.sentence


def test_reading_counts_by_hand():
    noun, verb = FIRST_TAG, FIRST_TAG + 1
    first = [(1, 0, 1, 0, NO_BACK), (1, 0, 1, 0, noun), (1, 0, 1, 0, SHIFT)]
    second = [(2, 1, 2, 0, NO_BACK), (2, 1, 2, 0, noun), (2, 1, 2, 0, LEFT), (2, 0, 2, 0, SHIFT)]
    again = [(3, 2, 3, 2, BACK), (2, 1, 2, 0, NO_BACK), (2, 1, 2, 0, verb), (2, 1, 2, 0, RIGHT)]
    rest = [(3, 2, 3, 0, NO_BACK), (3, 2, 3, 0, noun), (3, 2, 3, 0, RIGHT), (4, 3, 4, 0, NO_BACK)]
    # Word 1 had the head 2 and ends as the root. Word 3's first pass is its BACK, with the sentence's end.
    assert count_steps([*first, *second, *again, *rest], 3) == [
        WordCounts(3, 3, first_tag=1, tag=1, first_head=2, head=0, attached_at=2),
        WordCounts(4, 7, backs_received=1, first_tag=1, tag=2, first_head=1, head=1, attached_at=2),
        WordCounts(2, 5, backs_launched=1, first_tag=1, tag=1, first_head=2, head=2, attached_at=3),
    ]


def test_a_word_is_revised_if_its_trace_shows_another_tag_or_head_first(reader, unseen):
    texts = [" ".join(sentence.words) for sentence in unseen[:60]]
    texts = [text for text in texts if len(list(reader.segment(text))) == 1]
    n_tags = n_heads = 0
    for text, words in zip(texts, read(reader, texts), strict=True):
        [trace] = reader.trace(text)
        for index, word in enumerate(words):
            tags = [step.after.upos[index] for step in trace.steps if step.after.upos[index]]
            heads = [step.after.heads[index] for step in trace.steps if step.after.heads[index]]
            assert word.tag_revised == (tags[0] != trace.sentence.upos[index])
            assert word.head_revised == ([*heads, 0][0] != trace.sentence.heads[index])
            n_tags += word.tag_revised
            n_heads += word.head_revised
    assert min(n_tags, n_heads) > 0


def test_displayed_words_hold_all_actions():
    french, text = load("fr"), "L'ami du roi, dit-on, dort\xa0! Oui."
    [words], sentences = read(french, [text]), french.parse(text)
    assert [word.word for word in words] == text.split(" ")
    assert [word.upos for word in words[:3]] == ["DET+NOUN", "ADP+DET", "NOUN+PUNCT"]
    assert sum(word.total_actions for word in words) == sum(s.actions for s in sentences)
    assert (
        sum(w.backs_launched for w in words)
        == sum(w.backs_received for w in words)
        == sum(s.backs for s in sentences)
    )


@pytest.mark.parametrize(
    "content",
    ['item,word,Sentence\n007,=A1,"the man, =B2"\n', "Study 1\nitem;word;Sentence\n\n007;=A1;the man, =B2\n"],
)
def test_item_columns_pass_through_as_text(reader, tmp_path, content):
    (tmp_path / "items").write_text(content, "utf-16", newline="\r\n")
    read_file(reader, tmp_path / "items", out := io.StringIO())
    rows = list(csv.DictReader(io.StringIO(out.getvalue())))
    assert [(r["item"], r["word"], r["position"], r["parser_word"]) for r in rows] == [
        ("007", "'=A1", str(n), word) for n, word in enumerate(["the", "man,", "'=B2"], 1)
    ]
    with pytest.raises(InputError, match="no column is named stimulus"):
        read_file(reader, tmp_path / "items", out, column="Stimulus")


def test_json_gives_every_cell_exactly(reader, tmp_path):
    (tmp_path / "items.tsv").write_text('id\tid\tsentence\n-x1\t007\t"Stop," =B2\n+y\t8\tthe "man\n')
    read_file(reader, tmp_path / "items.tsv", out := io.StringIO(), as_json=True)
    rows = [json.loads(line) for line in out.getvalue().splitlines()]
    assert [(row["id"], row["id_2"], row["position"], row["word"]) for row in rows] == [
        ("-x1", "007", 1, '"Stop,"'),
        ("-x1", "007", 2, "=B2"),
        ("+y", "8", 1, "the"),
        ("+y", "8", 2, '"man'),
    ]


def test_trees_as_svg_json_and_nltk():
    sentence = Sentence(["a", HOSTILE, "c", "d"], list("WXYZ"), [2, 0, 4, 2], ["det", "root", "case", "<x>"])
    texts = [
        node.text
        for node in ElementTree.fromstring(sentence.to_svg()).iter("{http://www.w3.org/2000/svg}text")
    ]
    assert {HOSTILE.replace("\x01", "\ufffd"), "<x>", "root", "Z"} <= set(texts)
    tree = sentence.to_nltk()
    assert (tree.label(), tree[0], tree[1].label(), list(tree[1])) == (HOSTILE, "a", "d", ["c"])
    assert json.loads(json.dumps(sentence.to_dict()))["heads"] == [2, 0, 4, 2]


def test_the_commands(run_tool, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("The old man the boat. It sails.")
    expected = load("en").parse(notes.read_text())
    assert run_tool("backtrack-parser", "parse", "en", notes).stdout == "".join(
        s.to_conllu() for s in expected
    )
    pages = ["--html", tmp_path / "a.html", "--svg", tmp_path / "a.svg"]
    shown = run_tool("backtrack-parser", "trace", "en", notes.read_text(), *pages).stdout
    assert shown.count(" actions, ") == (tmp_path / "a.html").read_text("utf-8").count("<section>") == 2
    done = run_tool("backtrack-parser", "read", "en", notes)
    assert (len(done.stdout.splitlines()), "--lookahead 0" in done.stderr) == (8, True)


@pytest.mark.release
def test_the_page_in_a_browser(reader, unseen, tmp_path):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    trace = next(one for one in reader.trace([s.words for s in unseen[:40]]) if one.sentence.backs)
    (file := tmp_path / "trace.html").write_text(trace_html([trace, *reader.trace([[HOSTILE]])]), "utf-8")
    with sync_playwright() as browsers:
        page, events = browsers.chromium.launch(executable_path=chromium).new_page(), []
        page.on("pageerror", events.append)
        page.on("request", lambda request: events.append(request.url))
        page.goto(file.as_uri())
        section = page.locator("section").first
        arcs = section.locator(".arc:not(.hidden):not(.undone)")
        assert arcs.count() == 0
        section.locator("[data-go=back]").click()
        step = next(step for step in trace.steps if step.action == "BACK")
        assert (
            f"BACK to “{trace.sentence.words[step.after.position - 1]}”"
            in section.locator(".action").inner_text()
        )
        assert arcs.count() == sum(head is not None for head in step.after.heads)
        section.locator("[data-go=last]").click()
        assert arcs.count() == len(trace.sentence.words)
        assert section.locator(".tag").all_text_contents() == trace.sentence.upos
        assert section.locator(".move.back:not(.later)").count() == trace.sentence.backs
        assert (events, page.evaluate("window.ran"), page.locator("img").count()) == (
            [file.as_uri()],
            None,
            0,
        )
