import os

import numpy as np
import pytest

from rl_core import InputError
from rl_core.runtime.files import model_file
from rl_core.runtime.files.model_file import open_model, save_model

TRANSPOSED = np.arange(6, dtype=np.int32).reshape(2, 3).T


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "model.safetensors"
    save_model(path, "rl-core", "toy", {"table": TRANSPOSED}, {"words": ["crème"], "size": np.int64(3)})
    return path


def test_round_trip_keeps_a_non_contiguous_array(saved):
    with open_model(saved, "rl-core", "toy") as model:
        assert model.array("table", np.int32, (3, None), within=(0, 6)).tolist() == [[0, 3], [1, 4], [2, 5]]
        assert (model.metadata["words"], model.metadata["size"]) == (["crème"], 3)


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        (("table", np.int64, (3, 2)), "not int64"),
        (("table", np.int32, (2, 3)), r"not int32 \(2, 3\)"),
        (("table", np.int32, (3, 2), (0, 5)), r"outside \[0, 5\)"),
        (("other", np.int32, (3, 2)), "lacks 'other'"),
    ],
)
def test_a_failed_check_is_damage(saved, request_, cause):
    with pytest.raises(InputError, match=f"damaged: .*{cause}"), open_model(saved, "rl-core") as model:
        model.array(*request_)


def refusal(path, *expected):
    with pytest.raises(InputError) as error, open_model(path, *expected):
        pass
    return str(error.value)


def test_wrong_files_are_refused(saved, monkeypatch):
    assert "is a rl-core model, not a bhnn one" in refusal(saved, "bhnn")
    assert "of kind toy, not ppo" in refusal(saved, "rl-core", "ppo")
    assert "no such model file" in refusal(saved.with_name("absent"), "rl-core")
    monkeypatch.setattr(model_file, "FORMAT_VERSION", 0)
    assert "newer model format" in refusal(saved, "rl-core")
    monkeypatch.undo()
    saved.write_bytes(saved.read_bytes()[:-4])
    assert "cut short" in refusal(saved, "rl-core")


@pytest.mark.parametrize("name", ["model.gz", os.fsdecode(b"caf\xe9")])
def test_a_model_opens_under_any_name(tmp_path, name):
    save_model(tmp_path / name, "rl-core", "toy", {"table": TRANSPOSED}, {})
    with open_model(tmp_path / name, "rl-core") as model:
        assert model.arrays["table"].tolist() == TRANSPOSED.tolist()


def test_metadata_may_be_longer_than_a_safetensors_header(tmp_path):
    words = ["w" * 1000] * 100_100
    save_model(tmp_path / "model", "rl-core", "toy", {"table": TRANSPOSED}, {"words": words})
    with open_model(tmp_path / "model", "rl-core", "toy") as model:
        assert (model.metadata["words"] == words, list(model.arrays)) == (True, ["table"])


def test_only_an_older_file_is_migrated(saved, monkeypatch):
    migrated = []
    for _ in range(2):
        with open_model(saved, "rl-core", migrate=lambda file: migrated.append(file.format_version)):
            monkeypatch.setattr(model_file, "FORMAT_VERSION", 99)
    assert migrated == [3]
