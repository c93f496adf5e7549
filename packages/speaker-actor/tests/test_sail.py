import hashlib
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

import speaker_actor as sa
from rl_core import InputError
from rl_core.runtime.files.claims import locked
from speaker_actor.data import downloading


@pytest.mark.parametrize(
    ("encoding", "named"), [("utf-8", None), ("utf-8-sig", None), ("utf-16", None), ("cp1252", "cp1252")]
)
def test_the_corpus_is_read_however_it_was_saved(tiny_sail, encoding, named):
    file = tiny_sail / "SingleSentence.xml"
    file.write_text(file.read_text("utf-8"), encoding, newline="\r\n")
    training, test = sa.load_corpus(tiny_sail, encoding=named).split("TWIN")
    assert (training.maps, test.maps) == (["Tee"], ["Twin"])
    [[first, second]] = test.paragraphs()
    assert (first.text, first.path) == ("Face the sofa", [(0, 0, -1), (0, 0, 90)])
    assert second.text == "walk once, à droite"


def test_no_encoding_is_guessed(tiny_sail):
    file = tiny_sail / "SingleSentence.xml"
    file.write_text(file.read_text("utf-8"), "cp1252")
    with pytest.raises(InputError, match=r"xml, line 4: not valid utf-8 .* --encoding cp1252"):
        sa.load_corpus(tiny_sail)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("SingleSentence.xml", "(1, 0, 90), ", "", "line 4: no single step leads from"),
        ("SingleSentence.xml", "(0, 0, 90)]", "(0, 0, 9O)]", "line 2: a path is a list of poses"),
        ("SingleSentence.xml", "(0, 0, 90)]", "(0, 0, 45)]", "line 2: a pose is x, y and one of"),
        ("SingleSentence.xml", "(0, 0, -1)", "(7, 0, -1)", r"line 2: \(7, 0\) is not a place"),
        ("SingleSentence.xml", '"Twin"', '"Other"', "line 6: no map-.* holds the map 'Other'"),
        ("SingleSentence.xml", "Face the sofa", "", "line 2: the example has no <instruction>"),
        ("SingleSentence.xml", "</path>", "</trail>", "line 3: malformed XML: mismatched tag"),
        ("SingleSentence.xml", "<examples>", '<!DOCTYPE a [<!ENTITY b "c">]><examples>', "line 1: entity"),
        ("map-tee.xml", 'x="2"', 'x="two"', "line 4: a place is two whole numbers"),
        ("map-tee.xml", 'node2="1,1"', 'node2="1,2"', r"line 7: a hall ends at \(1, 2\)"),
        ("map-tee.xml", 'node1="1,0" node2="2,0"', 'node1="0,0" node2="2,0"', "line 6: .* one step apart"),
    ],
)
def test_a_mistake_is_reported_with_its_line(tiny_sail, file, old, new, message):
    path = tiny_sail / file
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(InputError, match=f"{file}, {message}"):
        sa.load_corpus(tiny_sail)


@pytest.mark.parametrize("sentences", ["SingleSentence.xml", "SingleSentence_Mandarin.xml"])
def test_the_real_corpus_has_its_published_counts(shared_data, sentences):
    corpus = sa.load_corpus(shared_data / "sail", sentences)
    assert [len(corpus.split(name)[1].examples) for name in corpus.maps] == [874, 1293, 1070]
    assert len(corpus.paragraphs()) == 702
    assert sum(example.world.trace(example.path).actions.count(0) for example in corpus.examples) == 4209


def test_the_real_paragraphs_and_followers(shared_data):
    assert len(sa.load_corpus(shared_data / "sail", "Paragraph.xml").examples) == 706
    corpus = sa.load_corpus(shared_data / "sail")
    assert sum(example.followed is not None for example in corpus.examples) == 2444
    assert len(corpus.followed().examples) == 2444 - 146
    relative = corpus.with_relative_starts().examples
    changed = [new for new, old in zip(relative, corpus.examples, strict=True) if new != old]
    assert [new.world.trace(new.path).actions[0].name for new in changed] == ["RIGHT"] * 698


def test_a_sideways_step_becomes_turns(tiny_sail):
    file = tiny_sail / "SingleSentence.xml"
    file.write_text(file.read_text("utf-8").replace("(1, 0, 180)", "(1, 1, 90)"), "utf-8")
    path = sa.load_corpus(tiny_sail).examples[1].path
    assert path == [(0, 0, 90), (1, 0, 90), (1, 0, 180), (1, 1, 180), (1, 1, 90)]


@pytest.fixture
def mirror(tmp_path):
    """A loopback server's folder, and its address."""
    (folder := tmp_path / "served").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_downloads_match_their_pinned_checksums(shared_data, mirror, run_tool, tmp_path):
    folder, host = mirror
    for name, (address, _) in downloading.FILES.items():
        (folder / address).parent.mkdir(parents=True, exist_ok=True)
        (folder / address).symlink_to(shared_data / "sail" / name)
    run_tool("speaker-actor", "download", tmp_path / "sail", "--host", host)
    assert len(sa.load_corpus(tmp_path / "sail").followed().examples) == 2298


def test_a_wrong_download_is_dropped_and_a_users_file_is_kept(mirror, tmp_path, monkeypatch):
    (folder, host), target = mirror, tmp_path / "sail" / "map.xml"
    monkeypatch.setattr(downloading, "FILES", {"map.xml": ("a.xml", hashlib.sha256(b"right").hexdigest())})
    with pytest.raises(InputError, match="404"):
        sa.download(target.parent, host)
    (folder / "a.xml").write_text("wrong")
    with pytest.raises(InputError, match="does not match"):
        sa.download(target.parent, host)
    assert not list(target.parent.iterdir())
    (folder / "a.xml").write_text("right")
    with locked(target), pytest.raises(InputError, match="another run is writing it"):
        sa.download(target.parent, host)
    assert sa.download(target.parent, host) == [target]
    assert target.read_text() == "right"
    target.write_text("mine")
    with pytest.raises(InputError, match="would be overwritten"):
        sa.download(target.parent, host)
    assert target.read_text() == "mine"
