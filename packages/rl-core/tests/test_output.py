import os
import stat
from pathlib import Path

import pytest

from rl_core import InputError
from rl_core.runtime.files.claims import claiming
from rl_core.runtime.files.output import replacing, writing
from rl_core.runtime.files.text import read_text
from rl_core.runtime.parallel.shards import convert_files


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old").write_text("old")
    return tmp_path / "old"


def write(path, content):
    with writing(path) as file:
        file.write(content)


def refusal(**files):
    with pytest.raises(InputError) as error, claiming(**files):
        pass
    return str(error.value)


def test_a_failed_write_keeps_the_old_file(old):
    def fail_half_way():
        with replacing(old) as file:
            file.write(b"half")
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        fail_half_way()
    assert (old.read_text(), list(old.parent.iterdir())) == ("old", [old])


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_replaced_file_keeps_its_mode(old, mode):
    old.chmod(mode)
    write(old, "new")
    assert (old.read_text(), stat.S_IMODE(old.stat().st_mode)) == ("new", mode)


@pytest.mark.parametrize(("suffix", "magic"), [("gz", b"\x1f\x8b"), ("bz2", b"BZh"), ("xz", b"\xfd7z")])
def test_output_is_compressed_by_its_name(tmp_path, suffix, magic):
    path = tmp_path / f"out.txt.{suffix}"
    write(path, "crème\n")
    assert (path.read_bytes().startswith(magic), read_text(path)) == (True, "crème\n")


def test_the_longest_name_is_written(tmp_path):
    path = tmp_path / ("n" * 255)
    with claiming(writes=[path]):
        write(path, "new")
    assert list(tmp_path.iterdir()) == [path]


def test_a_link_is_written_through(old):
    (link := old.with_name("link")).symlink_to(old)
    write(link, "new")
    assert (link.is_symlink(), old.read_text()) == (True, "new")


def test_a_descriptor_is_added_to(old):
    with old.open("a") as file:
        write(f"/dev/fd/{file.fileno()}", " and new")
    assert old.read_text() == "old and new"


def test_outputs_that_cannot_be_written_are_refused(old):
    (link := old.with_name("link")).symlink_to("absent/model")
    assert "absent does not exist" in refusal(writes=[link])
    assert "not a regular file" in refusal(writes=[old.parent])
    assert "not a regular file" in refusal(writes=[os.devnull])
    assert "cannot go to standard output" in refusal(writes=["-"])


def test_one_file_under_two_names_collides(old):
    (soft := old.with_name("soft")).symlink_to(old)
    (hard := old.with_name("hard")).hardlink_to(old)
    for other in (old, soft, hard):
        assert "is also an input" in refusal(reads=[None, old], streams=[other])
        assert "two outputs" in refusal(writes=[old], streams=[other])
    assert "two outputs" in refusal(writes=[old.with_name("new"), old.parent / "." / "new"])
    assert "only one of the inputs" in refusal(reads=["-", "-"])


def test_a_claim_holds_for_its_block_and_no_longer(old):
    with claiming(reads=[old]):
        assert "is also an input" in refusal(writes=[old])
    with claiming(writes=[old]):
        write(old, "new")
    assert list(old.parent.iterdir()) == [old]


class TestFolders:
    @pytest.fixture(autouse=True)
    def months(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        self.calls = 0
        (tmp_path / "model").touch()
        for month in ("jan", "feb"):
            (tmp_path / month).mkdir()
            (tmp_path / month / "n").write_text(month)

    def convert(self, month, suffix=".up", options=None):
        def upper(file, out):
            self.calls += 1
            out.write(file.read_text().upper())

        convert_files(upper, [Path(month, "n")], "out/", suffix, Path("model"), options)

    def test_a_finished_file_is_made_again_only_if_something_changed(self):
        for options, calls in (("a", 1), ("a", 1), ("b", 2)):
            self.convert("jan", options=options)
            assert (Path("out/n.up").read_text(), self.calls) == ("JAN", calls)

    @pytest.mark.parametrize("suffix", [".up", ".other"])
    def test_another_input_of_the_same_name_is_refused(self, suffix):
        self.convert("jan")
        with pytest.raises(InputError, match=r"holds the result for .*jan"):
            self.convert("feb", suffix)
        assert Path("out/n.up").read_text() == "JAN"
        Path("out/n.up").unlink()
        self.convert("feb")
        assert Path("out/n.up").read_text() == "FEB"

    def test_a_users_own_file_is_not_replaced(self):
        Path("out").mkdir()
        Path("out/n.up").write_text("corrected by hand")
        with pytest.raises(InputError, match="from no run on this folder"):
            self.convert("jan")
