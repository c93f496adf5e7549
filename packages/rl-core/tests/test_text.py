import bz2
import gzip
import lzma
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rl_core import InputError
from rl_core.runtime.files import text
from rl_core.runtime.files.tables import Records
from rl_core.runtime.files.text import Lines, read_lines, read_text


@pytest.mark.parametrize(
    ("encoding", "flag"),
    [("utf-8", None), ("utf-8-sig", None), ("utf-16", None), ("cp1252", "cp1252"), ("utf-8-sig", "cp1252")],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_saved_forms_read_alike(tmp_path, encoding, flag, ending, compress):
    path = tmp_path / "file"
    path.write_bytes(compress(f"crème{ending}€5".encode(encoding)))
    assert list(read_lines(path, flag)) == ["crème\n", "€5"]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.text(st.sampled_from("a é😀\n\r\x0c\u2028")),
    st.sampled_from(["utf-8", "utf-16-le", "utf-16-be"]),
    st.integers(1, 9),
)
def test_lines_do_not_depend_on_where_blocks_end(tmp_path_factory, content, encoding, block):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_bytes(f"\ufeff{content}".encode(encoding))
    with pytest.MonkeyPatch.context() as patch, path.open(encoding=encoding) as file:
        patch.setattr(text, "_BLOCK_BYTES", block)
        file.read(1)
        assert list(read_lines(path)) == file.readlines()


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        ("привет", "koi8-r"),
        ("привет", "cp1251"),
        ("żółć", "iso-8859-2"),
        ("你好吗", "gbk"),
        ("crème", "cp1252"),
    ],
)
def test_no_encoding_is_guessed(tmp_path, word, encoding):
    path = tmp_path / "file"
    path.write_bytes(f"plain\n{word}\n".encode(encoding))
    with pytest.raises(InputError, match=r"file, line 2: not valid utf-8 .* --encoding cp1252"):
        read_text(path)
    assert read_text(path, encoding) == f"plain\n{word}\n"


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_a_stray_byte_is_reported_with_its_line(tmp_path, ending):
    path = tmp_path / "mixed.txt"
    path.write_bytes("é".encode() + (b"plain" + ending) * 70_000 + b"\xe8\xe9" + ending)
    with pytest.raises(InputError, match=r"mixed.txt, line 70001: not valid utf-8"):
        read_text(path)


def test_a_file_cut_inside_a_character_is_refused(tmp_path):
    (tmp_path / "cut").write_bytes("one\ntwo é".encode()[:-1])
    with pytest.raises(InputError, match="line 2: not valid utf-8"):
        read_text(tmp_path / "cut")


def test_utf16_without_a_mark_is_not_read_as_utf8(tmp_path):
    (tmp_path / "wide").write_bytes("plain\n".encode("utf-16-le"))
    with pytest.raises(InputError, match="--encoding utf-16-le"):
        read_text(tmp_path / "wide")
    assert read_text(tmp_path / "wide", "utf-16-le") == "plain\n"


@pytest.mark.parametrize("name", ["klingon", "hex"])
def test_an_unknown_encoding_is_named(name):
    with pytest.raises(InputError, match=f"no text encoding named '{name}'"):
        read_text(__file__, name)


def test_unreadable_files_are_named(tmp_path):
    with pytest.raises(InputError, match=r"absent.txt: No such file"):
        read_text(tmp_path / "absent.txt")
    cut = tmp_path / "cut.xz"
    cut.write_bytes(lzma.compress(b"some text\n" * 100)[:-20])
    with pytest.raises(InputError, match=r"cut.xz: cannot be read"):
        read_text(cut)


def test_an_endless_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_LINE_LENGTH", 100)
    monkeypatch.setattr(text, "_BLOCK_BYTES", 50)
    path = tmp_path / "wide.txt"
    path.write_text("short\n" + "x" * 500)
    with pytest.raises(InputError, match="line 2: the line has over 100 characters"):
        read_text(path)


def test_a_file_that_unpacks_to_too_much_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_ALWAYS_UNPACKED", 1000)
    (tmp_path / "plain").write_bytes(content := b"a\n" * 10**6)
    (tmp_path / "packed").write_bytes(gzip.compress(content))
    assert text.read_bytes(tmp_path / "plain") == content
    with pytest.raises(InputError, match="over 200 times its size"):
        text.read_bytes(tmp_path / "packed")


def test_a_batch_ends_where_a_pipe_pauses():
    reading, writing = os.pipe()
    lines = Lines(f"/dev/fd/{reading}")
    batches = lines.batches((line for line in lines if line.strip()), 3)
    # Two bytes are fewer than a byte-order mark has.
    os.write(writing, b"1\n")
    assert next(batches) == ["1\n"]
    os.write(writing, b"2\n3\n4\n5\n\n6")
    assert [next(batches), next(batches)] == [["2\n", "3\n", "4\n"], ["5\n"]]
    os.close(writing)
    assert list(batches) == [["6"]]
    os.close(reading)


def rows_of(tmp_path, content, name="items.tsv"):
    (tmp_path / name).write_text(content)
    return list(Records(Lines(tmp_path / name)))


@pytest.mark.parametrize("name", ["items.tsv", "items.txt"])
def test_a_quote_that_encloses_no_whole_tsv_cell_is_text(tmp_path, name):
    cells = ['"Wait," he said.', '"Never closed', 'closed here"', '"a" and "b"', 'a 5" nail']
    content = "n\ttext\n" + "".join(f"{number}\t{cell}\n" for number, cell in enumerate(cells))
    assert [row[1] for _, row in rows_of(tmp_path, content, name)] == ["text", *cells]


def test_a_spreadsheets_quoted_tsv_cells_are_read(tmp_path):
    content = 'a\tb\n"say ""hi"""\t"two\n\nlines"\n"with\ttab"\tx\n"1\n2"\t"3\n4"\nlast\t\n'
    assert rows_of(tmp_path, content) == [
        (1, ["a", "b"]),
        (4, ['say "hi"', "two\n\nlines"]),
        (5, ["with\ttab", "x"]),
        (8, ["1\n2", "3\n4"]),
        (9, ["last", ""]),
    ]


@pytest.mark.parametrize("delimiter", ",\t")
def test_a_very_long_cell_is_read(tmp_path, delimiter):
    cell = "word " * 30_000 + "end"
    content = f'n{delimiter}text\n1{delimiter}short\n2{delimiter}"{cell}"\n'
    assert rows_of(tmp_path, content, "items")[-1] == (3, ["2", cell])
