import bz2
import gzip
import lzma

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rl_core import InputError
from rl_core.runtime import text
from rl_core.runtime.text import read_lines, read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_saved_forms_read_alike(tmp_path, encoding, ending, compress):
    path = tmp_path / "file"
    path.write_bytes(compress(f"crème{ending}€5".encode(encoding)))
    assert list(read_lines(path)) == ["crème\n", "€5"]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\r\ufeff")))
def test_valid_utf8_is_never_taken_for_something_else(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_bytes(content.encode())
    assert read_text(path) == content


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("shift", range(4))
def test_a_sample_that_ends_inside_a_character(tmp_path, monkeypatch, encoding, shift):
    monkeypatch.setattr(text, "_SAMPLE_BYTES", 64)
    content = "a" * shift + "é😀😀\n" * 40
    path = tmp_path / "long.txt"
    path.write_bytes(("\ufeff" + content).encode(encoding))
    assert read_text(path) == content


def test_a_bad_byte_is_reported_with_its_line(tmp_path):
    path = tmp_path / "mixed.txt"
    path.write_bytes(b"plain\n" * 5000 + b"cr\xe8me\n")
    with pytest.raises(InputError, match=r"mixed.txt, line 5001: not valid utf-8"):
        read_text(path, "utf-8")


def test_unreadable_files_are_named(tmp_path):
    with pytest.raises(InputError, match=r"absent.txt: No such file"):
        read_text(tmp_path / "absent.txt")
    cut = tmp_path / "cut.xz"
    cut.write_bytes(lzma.compress(b"some text\n" * 100)[:-20])
    with pytest.raises(InputError, match=r"cut.xz: cannot be read"):
        read_text(cut)


def test_an_endless_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_LINE_LENGTH", 100)
    path = tmp_path / "wide.txt"
    path.write_text("short\n" + "x" * 500)
    with pytest.raises(InputError, match="line 2: the line has over 100 characters"):
        read_text(path)


def test_utf8_with_one_stray_byte_is_not_taken_for_windows_1252(tmp_path):
    (tmp_path / "mixed").write_bytes("crème brûlée\n".encode() + b"caf\xe9\n")
    with pytest.raises(InputError, match="line 2: not valid utf"):
        read_text(tmp_path / "mixed")


def test_a_file_that_unpacks_to_too_much_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_ALWAYS_UNPACKED", 1000)
    (tmp_path / "plain").write_bytes(content := b"a\n" * 10**6)
    (tmp_path / "packed").write_bytes(gzip.compress(content))
    assert text.read_bytes(tmp_path / "plain") == content
    with pytest.raises(InputError, match="over 200 times its size"):
        text.read_bytes(tmp_path / "packed")
