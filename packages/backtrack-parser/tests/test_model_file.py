from pathlib import Path

import numpy as np
import pytest

from backtrack_parser import load, read_conllu
from rl_core import InputError


def test_a_saved_model_gives_the_same_answers(parser, unseen, tmp_path):
    parser.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.info == parser.info
    for ours, theirs in zip(loaded.parse(unseen), parser.parse(unseen), strict=True):
        assert (ours, ours.arc_confidence, ours.actions) == (theirs, theirs.arc_confidence, theirs.actions)


@pytest.mark.parametrize(
    "damage",
    [
        lambda arrays, metadata: arrays.pop("feature/s0"),
        lambda arrays, metadata: arrays.update({"feature/b0.tag": arrays["feature/b0.tag"][:-1]}),
        lambda arrays, metadata: arrays.update(keys=arrays["keys"][1:]),
        lambda arrays, metadata: arrays.update(markers=arrays["markers"] * np.nan),
        lambda arrays, metadata: arrays.update(markers=arrays["markers"] * 1e30),
        lambda arrays, metadata: metadata["tags"].append("X"),
        lambda arrays, metadata: metadata["labels"].clear(),
        lambda arrays, metadata: metadata["features"].append("s9"),
        lambda arrays, metadata: metadata["features"].clear(),
        lambda arrays, metadata: metadata["rules"].update(reach=10**9),
        lambda arrays, metadata: metadata["rules"].update(lookahead=-1),
        lambda arrays, metadata: metadata["encoder"].update(kind="unknown"),
        lambda arrays, metadata: metadata["segmenter"].update(endings=["s\n"]),
        lambda arrays, metadata: arrays.update(segmenter=arrays["segmenter"][:100]),
        lambda arrays, metadata: metadata["segmenter"].update(multiwords={"du": []}),
    ],
)
def test_a_damaged_model_is_refused(parser, tmp_path, damage_model, damage):
    parser.save(tmp_path / "model")
    path = damage_model(tmp_path / "model", tmp_path / "damaged", damage)
    with pytest.raises(InputError, match="is damaged"):
        load(path)


def test_a_model_of_format_1_still_gives_its_answers():
    """Users' models depend on the word keys, the features and the layout, so this file is never remade."""
    folder = Path(__file__).parent / "format-1"
    parsed = load(folder / "model.safetensors").parse(expected := list(read_conllu(folder / "parsed.conllu")))
    assert parsed == expected
    recorded = [float(word["misc"]["ArcConfidence"]) for s in expected for word in s.to_tokenlist()]
    assert np.concatenate([s.arc_confidence for s in parsed]) == pytest.approx(recorded, abs=0.005)


def test_a_model_of_format_1_reads_signs_as_they_are_also_when_saved_again(tmp_path):
    load(Path(__file__).parent / "format-1" / "model.safetensors").save(tmp_path / "again")
    assert not load(tmp_path / "again").model.encoder.plain_signs
    assert load("en").model.encoder.plain_signs


def test_a_model_of_format_1_takes_words_but_not_running_text():
    parser = load(Path(__file__).parent / "format-1" / "model.safetensors")
    assert parser.parse("the old man", split="words") == parser.parse([["the", "old", "man"]])
    with pytest.raises(InputError, match="train it again"):
        parser.parse("the old man")
