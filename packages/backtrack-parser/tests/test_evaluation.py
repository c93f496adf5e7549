import numpy as np
import pytest
from udtools import udeval

from backtrack_parser import compare, evaluate, read_conllu, train
from backtrack_parser import transitions as t
from backtrack_parser.decoding import Trajectory
from backtrack_parser.evaluation import count_backs
from backtrack_parser.evaluation.backs import BackCounts
from backtrack_parser.evaluation.significance import paired_bootstrap


def assert_official(parser, gold, folder):
    (output := folder / "parsed.conllu").write_text(
        "".join(s.to_conllu() for s in parser.parse(gold)), "utf-8"
    )
    (source := folder / "gold.conllu").write_text("".join(s.to_conllu() for s in gold), "utf-8")
    official = udeval.evaluate(udeval.load_conllu_file(str(source)), udeval.load_conllu_file(str(output)))
    ours = evaluate(parser, source)
    assert ours["las"] < ours["uas"] < 100
    for name in ("upos", "uas", "las"):
        assert ours[name] == pytest.approx(100 * official[name.upper()].f1)
    return ours


def test_scores_equal_the_official_scorers(treebank, unseen, small, tmp_path):
    assert_official(train(treebank[:100], settings=small(epochs=3)), unseen, tmp_path)


def test_scores_equal_the_official_scorers_on_a_real_treebank(shared_data, small, tmp_path):
    sentences = list(read_conllu(shared_data / "ud/fr_sequoia/dev.conllu.xz"))
    scores = assert_official(train(sentences[:250], settings=small()), sentences[250:], tmp_path)
    assert 45 < scores["las_with_subtypes"] < scores["las"]


def test_the_bootstrap_matches_a_hand_calculation():
    # Of the four ways to draw twice from (+2, -1), only (-1, -1) shows no gain.
    assert paired_bootstrap(np.array([2, -1])) == pytest.approx(1 / 4, abs=0.015)
    assert paired_bootstrap(np.array([1, 3])) == 1 / 10_001


def test_comparison_finds_a_real_gain_and_no_false_one(parser, treebank, unseen, small):
    weak = train(treebank[:40], settings=small(machine="tagger", epochs=1))
    [(name, result)] = compare(parser, weak, unseen).items()
    assert result["gain"] == pytest.approx(evaluate(parser, unseen)[name] - evaluate(weak, unseen)[name])
    assert result["p_value"] < 0.001
    assert compare(parser, parser, unseen)["las"] == {"gain": 0, "p_value": 1}


def test_back_statistics_of_a_scripted_reading():
    def word(position, cost):
        return [(position, 0, t.NO_BACK, 0), (position, 0, t.FIRST_TAG, cost)]

    def back(position):
        return [(position, position - 1, t.BACK, 0)]

    # Word 1 is mended, word 2 is spoilt, word 3 stays wrong unnoticed, and word 4 is read twice for nothing.
    script = word(1, 1) + back(2) + word(1, 0) + word(2, 0) + back(3) + word(2, 1) + word(3, 1)
    script += word(4, 0) + back(5) + word(4, 0) + word(5, 0)[:1]
    steps = np.array([row[:3] for row in script], [("position", int), ("target", int), ("action", int)])
    costs = np.array([[row[3]] * 7 for row in script])
    outcomes = {"error_to_correct": 1, "correct_to_error": 1, "correct_to_correct": 1}
    assert count_backs(Trajectory(steps, None, costs)) == BackCounts(errors=3, undone_errors=1, **outcomes)
