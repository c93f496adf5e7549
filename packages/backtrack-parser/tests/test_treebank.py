import conllu
import pytest

from backtrack_parser import read_conllu, train
from rl_core import InputError

SAMPLE = """\
# sent_id = 1
# text = Voilà du thé.
1\tVoilà\tvoilà\tVERB\tV\t_\t0\troot\t0:root\t_
2-3\tdu\t_\t_\t_\t_\t_\t_\t_\t_
2\tde\tde\tADP\tP\t_\t4\tcase\t4:case\t_
3\tle\tle\tDET\tD\tDefinite=Def\t4\tdet\t4:det\t_
3.1\tbon\tbon\tADJ\tA\t_\t_\t_\t4:amod\t_
4\tthé\tthé\tNOUN\tN\t_\t1\tobj\t1:obj\tSpaceAfter=No
5\t.\t.\tPUNCT\t.\t_\t1\tpunct\t1:punct\t_

# sent_id = 2
# text = 10 000
1\t10 000\t10 000\tNUM\t_\t_\t0\troot\t0:root\t_

"""


def saved(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "sample.conllu").write_bytes(text.encode(encoding))
    return path


def without_predictions(text):
    rows = [line.split("\t") for line in text.split("\n")]
    # The enhanced graph goes with the old tree: DEPS, and the empty nodes.
    rows = [row for row in rows if row[0].startswith("#") or "." not in row[0]]
    return [row[:3] + row[4:6] + row[9:] if row[0].isdecimal() else row for row in rows]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (SAMPLE, "utf-8"),
        (SAMPLE.replace("\n", "\r\n"), "utf-8-sig"),
        (SAMPLE.rstrip(), "utf-16"),
        ("\n" + SAMPLE.replace("\n\n", "\n \n\n"), "cp1252"),
    ],
)
def test_files_as_people_save_them_are_read_like_the_clean_one(tmp_path, text, encoding):
    sentences = list(read_conllu(saved(tmp_path, text, encoding), "cp1252" if encoding == "cp1252" else None))
    assert "".join(sentence.to_conllu() for sentence in sentences) == SAMPLE
    for ours, theirs in zip(sentences, conllu.parse(SAMPLE), strict=True):
        words = theirs.filter(id=lambda number: isinstance(number, int))
        expected = [[word[name] for word in words] for name in ("form", "upos", "head", "deprel")]
        assert [ours.words, ours.upos, ours.heads, ours.deprels] == expected


def test_parsing_changes_only_the_predicted_columns(tmp_path, parser):
    parsed = parser.parse(read_conllu(saved(tmp_path, SAMPLE)))
    output = "".join(sentence.to_conllu() for sentence in parsed)
    assert output != SAMPLE
    assert without_predictions(output) == without_predictions(SAMPLE)
    misc = conllu.parse(parsed[0].to_conllu(confidence=True))[0][-2]["misc"]
    assert (misc["SpaceAfter"], misc["ArcConfidence"]) == ("No", f"{parsed[0].arc_confidence[3]:.3f}")


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("2\tde\tde", "2 de de", 5, "10 columns"),
        ("3\tle\tle", "7\tle\tle", 6, "ID is '7', not 3"),
        ("\n\n# sent_id = 2", "\n# sent_id = 2", 12, "blank line"),
        ("\tN\t", "\t\t", 8, "column 5 is empty"),
        ("\t4\tdet", "\tx\tdet", 6, "HEAD must be"),
        ("\t4\tdet", "\t_\tdet", 6, "HEAD is missing"),
        ("\t4\tdet", "\t9\tdet", 6, "HEAD is 9"),
        ("\t1\tobj", "\t3\tobj", 8, "cycle"),
        ("\t1\tobj", "\t0\tobj", 8, "second root"),
        ("\t1\tobj", "\t1\t_", 8, "DEPREL is missing"),
        ("\tDET", "\t_", 6, "UPOS is missing"),
        ("# text = 10 000\n1\t10 000\t10 000\tNUM", "\n# text = 10 000\n1\t10 000\t10 000\t_", 14, "UPOS"),
    ],
)
def test_a_fault_in_training_data_is_reported_with_its_line(tmp_path, old, new, line, cause):
    path = saved(tmp_path, SAMPLE.replace(old, new))
    # A blank is a fault only in the dev set.
    with pytest.raises(InputError, match=f"sample.conllu, line {line}: .*{cause}"):
        train(path, dev=path)


def test_the_validators_examples_pass_through_and_stay_valid(shared_data, tmp_path, parser, run_tool):
    sources = sorted((shared_data / "conllu-cases").glob("*.conllu"))
    for source in sources:
        output = "".join(
            sentence.to_conllu(confidence=False) for sentence in parser.parse(read_conllu(source))
        )
        assert without_predictions(output) == without_predictions(source.read_text("utf-8"))
        (tmp_path / source.name).write_text(output, "utf-8")
    assert len(sources) > 5
    for source in (tmp_path / "tanl.conllu", tmp_path / "empty-nodes.conllu", tmp_path / "whitespace.conllu"):
        run_tool("udvalidate", "--lang", "ud", "--level", "2", source)
