import io
import unicodedata
from dataclasses import replace

import pytest

from backtrack_parser import Sentence
from backtrack_parser.files import ParseOptions, parse_file
from backtrack_parser.io.treebank import read_sentences
from rl_core import InputError

GAPPED = """\
# newpar id = p1
# note = first
# sent_id = g1
# an aside
# note = second
# text = Zoé va au nord, Max au sud.
1	Zoé	Zoé	PROPN	_	_	2	nsubj	2:nsubj	_
2	va	aller	VERB	_	_	0	root	0:root	_
3-4	au	_	_	_	_	_	_	_	_
3	à	à	ADP	_	_	5	case	5:case	_
4	le	le	DET	_	_	5	det	5:det	_
5	nord	nord	NOUN	_	_	2	obl	2:obl:à	SpaceAfter=No
6	,	,	PUNCT	_	_	7	punct	7.1:punct	_
7	Max	Max	PROPN	_	_	2	conj	7.1:nsubj	_
7.1	va	aller	VERB	_	_	_	_	2:conj	_
8-9	au	_	_	_	_	_	_	_	_
8	à	à	ADP	_	_	10	case	10:case	_
9	le	le	DET	_	_	10	det	10:det	_
10	sud	sud	NOUN	_	_	7	orphan	7.1:obl:à	SpaceAfter=No
11	.	.	PUNCT	_	_	2	punct	2:punct	_

"""


def read(text):
    return list(read_sentences(text.split("\n"), None))


def comments(text):
    return [line for line in text.split("\n") if line.startswith("#")]


def test_the_outputs_of_several_files_are_valid_together(french, tmp_path, run_tool):
    inputs = {
        "un été.txt": unicodedata.normalize("NFD", "L'élève a préféré le thé. Il pleut."),
        "un%20été.txt": "Il neige.",
        "gapped.conllu": GAPPED,
    }
    joined = io.StringIO()
    for name, text in inputs.items():
        (tmp_path / name).write_text(text, "utf-8")
        parse_file(french, tmp_path / name, joined, ParseOptions())
    joined.writelines(one.to_conllu() for text in french.parse_texts(["Oui.", "Non."]) for one in text)
    (tmp_path / "joined.conllu").write_text(joined.getvalue(), "utf-8")
    run_tool("udvalidate", "--lang", "ud", "--level", "2", tmp_path / "joined.conllu")
    ids = [line.split(" = ")[1] for line in comments(joined.getvalue()) if "sent_id" in line]
    assert ids == ["un%20été.txt-1", "un%20été.txt-2", "un%2520été.txt-1", "g1", "1-1", "2-1"]


def test_the_enhanced_graph_stays_unless_the_tree_is_predicted_anew(french):
    [given] = read(GAPPED)
    [parsed] = french.parse([given])
    assert given.to_conllu() == GAPPED
    assert "7.1" not in parsed.to_conllu()
    assert read(parsed.to_conllu())[0].source.column(8) == ["_"] * 11
    for unchanged in (*french.parse([given], keep=True), replace(parsed, arc_confidence=None)):
        assert unchanged.to_conllu().count("7.1") == 4


def test_a_sentence_from_conllu_has_the_text_and_the_comments_of_its_file():
    [sentence] = read(GAPPED.replace("Max au", "Max  au"))
    assert sentence.to_dict()["text"] == "Zoé va au nord, Max  au sud."
    assert read(GAPPED.replace("# text", "# text_fr"))[0].text == "Zoé va au nord, Max au sud."
    assert read(GAPPED)[0].to_tokenlist().serialize() == GAPPED


def test_what_is_said_of_a_parse_replaces_what_an_earlier_run_said():
    old = "# newdoc\n# sent_id = a\n# rank = 7\n# confidence = 0.1\n# reread = yes\n# ranking = kept\n"
    [given] = read(old + "1\tOui\t_\t_\t_\t_\t_\t_\t_\tArcConfidence=0.100|Own=1\n")
    best = replace(given, heads=[0], arc_confidence=[0.5], confidence=0.8124, rank=1, probability=0.75)
    best.alternatives = [replace(best, rank=2, probability=0.25, confidence=None, reread=True)]
    assert comments(best.to_conllu(confidence=True)) == [
        *["# newdoc", "# sent_id = a", "# ranking = kept", "# confidence = 0.812", "# rank = 1"],
        *["# probability = 0.75", "# sent_id = a-alt2", "# ranking = kept", "# reread = yes", "# rank = 2"],
        "# probability = 0.25",
    ]
    assert "\tOwn=1|ArcConfidence=0.500\n" in best.to_conllu(confidence=True)
    assert "onfidence" not in best.to_conllu()
    assert "# rank = 7" in given.to_conllu()
    values = best.to_dict()
    assert (values["confidence"], values["rank"], values["alternatives"][0]["reread"]) == (0.8124, 1, True)


def test_heads_may_be_partly_given():
    [sentence] = read(GAPPED.replace("\t5\tdet\t", "\t_\t_\t"))
    assert (sentence.heads, sentence.given_heads[:5]) == (None, [2, 0, 5, None, 2])
    assert read(Sentence(["a", "b"], heads=[None, 0]).to_conllu())[0].given_heads == [None, 0]
    assert Sentence(["a"]).given_heads == [None]


def test_a_column_of_the_wrong_length_is_refused():
    with pytest.raises(InputError, match="not all as long"):
        Sentence(["a", "b"], lemmas=["a"]).to_conllu()
