from dataclasses import replace

import pytest

from backtrack_parser import Parser, Sentence, load, train
from backtrack_parser.morphology import learn_morphology

pytestmark = pytest.mark.release


@pytest.fixture(scope="module")
def spacy():
    return pytest.importorskip("spacy")


def pipeline(spacy, language, **config):
    nlp = spacy.blank(language)
    nlp.add_pipe("backtrack_parser", config=config)
    return nlp


def columns(doc):
    return [
        (token.text, token.lemma_, token.pos_, str(token.morph), token.head.i, token.dep_) for token in doc
    ]


def test_english_sentences_chunks_matches_and_pictures(spacy):
    from spacy.matcher import DependencyMatcher

    nlp = pipeline(spacy, "en", model="en")
    doc = nlp("She gave a red\napple to my brother. They didn't buy the house.")
    assert [sentence[0].text for sentence in doc.sents] == ["She", "They"]
    assert [chunk.text for chunk in doc.noun_chunks] == [
        "She",
        "a red\napple",
        "my brother",
        "They",
        "the house",
    ]
    assert [chunk.text for chunk in list(doc.sents)[1].noun_chunks] == ["They", "the house"]
    matcher = DependencyMatcher(nlp.vocab)
    verb = {"RIGHT_ID": "verb", "RIGHT_ATTRS": {"POS": "VERB", "DEP": "ROOT"}}
    matcher.add(
        "object",
        [[verb, {"LEFT_ID": "verb", "REL_OP": ">", "RIGHT_ID": "it", "RIGHT_ATTRS": {"DEP": "obj"}}]],
    )
    assert [[doc[i].text for i in found] for _, found in matcher(doc)] == [
        ["gave", "apple"],
        ["buy", "house"],
    ]
    assert ">nsubj</textPath>" in spacy.displacy.render(doc, jupyter=False)


def test_fused_french_words_are_one_token(spacy):
    doc = pipeline(spacy, "fr")("Le petit chat du voisin a disparu.")
    assert (doc[3].text, doc[3].pos_, doc[3].dep_, doc[3].head.text) == ("du", "ADP", "case", "voisin")
    assert [chunk.text for chunk in doc.noun_chunks] == ["Le petit chat", "voisin"]


@pytest.mark.parametrize(
    "text", ["", " ", "\n\n Oui.  Il va\tau port.\xa0\n\nNon ", "e\u0301te\u0301 😀\r\n"]
)
def test_the_text_is_unchanged_and_the_sentences_are_the_parsers(spacy, text):
    doc = pipeline(spacy, "fr")(text)
    assert doc.text == text
    found = [sentence.text.strip() for sentence in doc.sents if sentence.text.strip()]
    assert found == [sentence.text for sentence in load("fr").parse(text)]


def test_pipe_keeps_contexts_and_what_earlier_components_found(spacy):
    nlp = pipeline(spacy, "en")
    ruler = nlp.add_pipe("entity_ruler", first=True)
    ruler.add_patterns([{"label": "CITY", "pattern": "New York"}])
    texts = ["I can't leave New York.", "", "It rains."]
    docs, contexts = zip(*nlp.pipe(zip(texts, "abc", strict=True), as_tuples=True, batch_size=2), strict=True)
    assert contexts == ("a", "b", "c")
    assert [(entity.text, entity.label_) for entity in docs[0].ents] == [("New York", "CITY")]
    assert list(map(columns, docs)) == [columns(nlp(text)) for text in texts]


def test_a_saved_pipeline_brings_its_model_with_lemmas_and_features(spacy, tmp_path):
    known = [Sentence(["Dogs", "bark"], ["NOUN", "VERB"], lemmas=["dog", "bark"], feats=["Number=Plur", "_"])]
    model = replace(load("en").model, morphology=learn_morphology(known * 20, known, seed=0))
    Parser(model).save(tmp_path / "model")
    nlp = pipeline(spacy, "en", model=str(tmp_path / "model"))
    nlp.to_disk(tmp_path / "pipeline")
    (tmp_path / "model").unlink()
    for loaded in (spacy.load(tmp_path / "pipeline"), pipeline(spacy, "en").from_bytes(nlp.to_bytes())):
        doc = loaded("The dogs will bark.")
        assert columns(doc) == columns(nlp(doc.text))
        assert (doc[1].lemma_, doc[1].morph.get("Number")) == ("dog", ["Plur"])
        assert [chunk.text for chunk in doc.noun_chunks] == ["The dogs"]


def test_a_tagger_gives_sentences_and_tags_but_no_tree(spacy, treebank, small, tmp_path):
    train(treebank[:100], settings=small(machine="tagger", epochs=3)).save(tmp_path / "tagger")
    doc = pipeline(spacy, "en", model=str(tmp_path / "tagger"))(" the man .\n\nthe boat .")
    assert [len(sentence) for sentence in doc.sents] == [5, 3]
    assert (doc[1].pos_, doc.has_annotation("DEP")) == ("DET", False)
