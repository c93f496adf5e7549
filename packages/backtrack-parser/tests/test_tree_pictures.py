import json
import re
from itertools import combinations, pairwise
from xml.etree import ElementTree

import numpy as np

from backtrack_parser import Sentence, read_conllu
from backtrack_parser.trees.layout import LABEL_SIZE, Link, Word, lay_out_row, text_width
from backtrack_parser.trees.svg import PAGE_WIDTH

HOSTILE = '</script><img src=x onerror="window.ran=1">&\x01'
LABELS = ["det", "compound:prt", "nsubj:outer", "acl:relcl", "cc"]


def _texts(svg):
    return [node.text for node in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_trees_as_svg_json_and_nltk():
    sentence = Sentence(["a", HOSTILE, "c", "d"], list("WXYZ"), [2, 0, 4, 2], ["det", "root", "case", "<x>"])
    texts = _texts(sentence.to_svg())
    assert {HOSTILE.replace("\x01", "\ufffd"), "<x>", "root", "Z"} <= set(texts)
    tree = sentence.to_nltk()
    assert (tree.label(), tree[0], tree[1].label(), list(tree[1])) == (HOSTILE, "a", "d", ["c"])
    assert json.loads(json.dumps(sentence.to_dict()))["heads"] == [2, 0, 4, 2]


def test_no_line_crosses_a_label_even_where_arcs_cross(random_tree):
    rng = np.random.default_rng(0)
    for length in rng.integers(2, 15, 40):
        # The page of a trace draws several readings in one row.
        links = [
            Link(word, head or None, str(rng.choice(LABELS)) if head else "root")
            for _ in range(2)
            for word, head in enumerate(random_tree(rng, length, projective=False), 1)
        ]
        row = lay_out_row([Word("a")] * length, list(dict.fromkeys(links)))
        spans = {}
        for arc in row.arcs:
            half = text_width(arc.label, LABEL_SIZE) / 2
            left, right = spans[arc] = arc.label_x - half, arc.label_x + half
            taller = [other for other in row.arcs if other.top < arc.top]
            assert not any(left <= x <= right for other in taller for x in (other.start, other.end))
        for one, other in combinations(row.arcs, 2):
            assert one.top != other.top or spans[one][1] < spans[other][0] or spans[other][1] < spans[one][0]
        assert all(a.x + a.width / 2 < b.x - b.width / 2 for a, b in pairwise(row.words))


def test_a_long_tree_fits_a_page_and_keeps_every_arc(random_tree):
    heads = random_tree(np.random.default_rng(1), 60)
    words = [f"word{number}" for number in range(1, 61)]
    svg = Sentence(words, ["NOUN"] * 60, heads, [f"rel{number}" for number in range(1, 61)]).to_svg()
    assert float(ElementTree.fromstring(svg).get("width")) <= PAGE_WIDTH
    assert [text for text in _texts(svg) if text.startswith("word")] == words
    arcs = [match for text in _texts(svg) if (match := re.fullmatch(r"rel(\d+)(?: of (\d+))?", text))]
    assert sorted(int(arc[1]) for arc in arcs) == list(range(1, 61))
    named_heads = {int(arc[1]): int(arc[2]) for arc in arcs if arc[2]}
    assert named_heads
    assert all(heads[word - 1] == head for word, head in named_heads.items())
    # ImageMagick's own renderer draws nothing in this colour.
    assert "currentColor" not in svg


def test_a_multiword_token_is_shown_with_its_words(tmp_path):
    rows = ["1-2 zum _ _ _ _ _ _ _ _", "1 zu _ ADP _ _ 3 case _ _", "2 dem _ DET _ _ 3 det _ _"]
    rows.append("3 Zug _ NOUN _ _ 0 root _ _")
    (tmp_path / "de.conllu").write_text("\n".join(rows).replace(" ", "\t") + "\n\n")
    [sentence] = read_conllu(tmp_path / "de.conllu")
    assert {"zum", "zu", "dem"} <= set(_texts(sentence.to_svg()))
