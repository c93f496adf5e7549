import numpy as np
import pytest

from rl_core import InputError
from rl_core.runtime import model_file
from rl_core.runtime.model_file import open_model, save_model
from rl_core.runtime.output import check_output, replacing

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
    saved.write_bytes(saved.read_bytes()[:-4])
    assert "cut short" in refusal(saved, "rl-core")


def test_a_failed_write_keeps_the_old_file(saved):
    before = saved.read_bytes()

    def fail_half_way():
        with replacing(saved) as file:
            file.write(b"half")
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        fail_half_way()
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_bad_outputs_are_refused(saved):
    with pytest.raises(InputError, match="also an input"):
        check_output(saved, None, saved)
    with pytest.raises(InputError, match="does not exist"):
        check_output(saved.parent / "absent" / "model")
    with pytest.raises(InputError, match="not a regular file"):
        check_output(saved.parent)
