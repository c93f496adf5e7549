from pathlib import Path

import pytest

import speaker_actor as sa

#  (0,0) —blue— (1,0) —blue— (2,0) sofa
#                 | wood
#               (1,1) lamp
MAP = """<?xml version="1.0"?>
<map name="{name}">
<nodes><node x="0" y="0" item=""/><node x="1" y="0" item=""/>
<node x="2" y="0" item="sofa"/><node x="1" y="1" item="lamp"/></nodes>
<edges><edge node1="0,0" node2="1,0" wall="fish" floor="blue"/>
<edge node1="1,0" node2="2,0" wall="fish" floor="blue"/>
<edge node1="1,0" node2="1,1" wall="tower" floor="wood"/></edges>
</map>
"""
SENTENCES = """<examples>
<example id="{n}-1" map="{name}"><instruction> Face the sofa </instruction>
  <path>[(0, 0, -1), (0, 0, 90)]</path></example>
<example id="{n}-2" map="{name}"><instruction>walk once, à droite</instruction>
  <path>[(0, 0, 90), (1, 0, 90), (1, 0, 180)]</path></example>
"""


@pytest.fixture
def tiny_sail(tmp_path):
    """A folder with two copies of one T-shaped map, and the same two sentences on each."""
    folder = tmp_path / "sail"
    folder.mkdir()
    for name in ("Tee", "Twin"):
        (folder / f"map-{name.lower()}.xml").write_text(MAP.format(name=name))
    twin = SENTENCES.format(n=2, name="Twin").removeprefix("<examples>\n")
    (folder / "SingleSentence.xml").write_text(
        SENTENCES.format(n=1, name="Tee") + twin + "</examples>", "utf-8"
    )
    return folder


@pytest.fixture(scope="session")
def corpora():
    corpus = sa.random_corpus(maps=7, paragraphs=50)
    return corpus.split(corpus.maps[0])


@pytest.fixture(scope="session")
def actor(corpora):
    return sa.train_actor(
        corpora[0], actors=2, speakers=1, epochs=10, hidden=32, dropout=0.05, learning_rate=0.015
    )


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parent.parent / "examples"
