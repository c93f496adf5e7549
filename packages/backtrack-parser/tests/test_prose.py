"""The included models on ordinary prose, which their treebanks hardly have."""

import pytest

from backtrack_parser import evaluate, load, read_conllu, train
from backtrack_parser.text.pauses import Pause
from rl_core.runtime.files.text import read_text


def shown(parser, text):
    """Return the words with spaces between them, and a bar between sentences."""
    return " | ".join(" ".join(sentence.words) for sentence in parser.segment(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ask Capt. Ahab or Mrs. Long.", "Ask Capt. Ahab or Mrs. Long ."),
        ("Ruiz et al. (2004) agree, cf. Fig. 2.", "Ruiz et al. ( 2004 ) agree , cf. Fig. 2 ."),
        ("They sell pens, ink, etc. The shop is old.", "They sell pens , ink , etc . | The shop is old ."),
        ("Suppose that n = 12.", "Suppose that n = 12 ."),
        ("“Are you there?” Maria whispered.", "“ Are you there ? ” Maria whispered ."),
        ('"Who knows?" The room was silent.', '" Who knows ? " | The room was silent .'),
        ("Oh! how lovely it was.", "Oh ! how lovely it was ."),
        ("We chose plan B. The others left.", "We chose plan B . | The others left ."),
        ("Ask J. R. Hartley about it.", "Ask J. R. Hartley about it ."),
        ("The answer—if any—came late.", "The answer — if any — came late ."),
        ("Prices fell 12.5%.", "Prices fell 12.5 % ."),
        ("Plants take in CO2. They grow.", "Plants take in CO2 . | They grow ."),
        ("It was the M.D.'s idea.", "It was the M.D. 's idea ."),
        ("Edit setup.py and notes.txt today.", "Edit setup.py and notes.txt today ."),
        ("She bought a 4K screen.", "She bought a 4K screen ."),
        ("He left the drawing-room.", "He left the drawing - room ."),
    ],
)
def test_english(english, text, expected):
    assert shown(english, text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Il meurt en 14 apr. J.-C. à Nole.", "Il meurt en 14 apr. J.-C. à Nole ."),
        ("M. Le Gall et MM. Roux et Petit sont là.", "M. Le Gall et MM. Roux et Petit sont là ."),
        ("« Je reste. » Il ferme la porte.", "« Je reste . » | Il ferme la porte ."),
        ("Quelle chance! Tu viens?", "Quelle chance ! | Tu viens ?"),
        ("« Viens-tu ? » demanda-t-elle.", "« Viens -tu ? » demanda -t-elle ."),
        ("— Assieds-toi, répondit-il.", "— Assieds -toi , répondit -il ."),
        ("Ah ! mon Dieu ! que faire ?", "Ah ! mon Dieu ! que faire ?"),
        ("Mon beau-frère viendra peut-être.", "Mon beau-frère viendra peut-être ."),
        ("Il achète des pommes.", "Il achète des pommes ."),
        ("Le prix des pommes monte.", "Le prix de les pommes monte ."),
    ],
)
def test_french(french, text, expected):
    assert shown(french, text) == expected


def test_a_title_at_the_end_of_a_line_waits_for_its_name(english):
    bursts = english.segment(["We met Mrs.\n", Pause(), "Smith.\n", Pause()]).bursts()
    assert [[sentence.text for sentence in burst] for burst in bursts] == [["We met Mrs.\nSmith."]]


@pytest.mark.parametrize(
    ("name", "text", "root"),
    [
        ("en", "The goat bit the farmer.", "bit"),
        ("en", "My aunt grows roses.", "grows"),
        ("en", "The truck hit a tree", "hit"),
        ("fr", "Tu es ma voisine.", "voisine"),
        ("fr", "Le boulanger ferme la boutique.", "ferme"),
        ("fr", "Tu chantes.", "chantes"),
    ],
)
def test_a_plain_sentence_gets_its_verb(english, french, name, text, root):
    [sentence] = {"en": english, "fr": french}[name].parse(text)
    assert sentence.words[sentence.heads.index(0)] == root
    assert {"VERB", "AUX"} & set(sentence.upos)


@pytest.mark.parametrize("name", ["en", "fr"])
def test_a_novel_gets_no_second_subject_or_object_and_no_child_of_punctuation(shared_data, breaches, name):
    sentences = load(name).parse(read_text(shared_data / "prose" / f"{name}-novels.txt.xz")[:200_000])
    assert len(sentences) > 1_000
    assert sum(map(breaches, sentences)) == 0


@pytest.mark.release
def test_fine_tuning_on_another_treebank_keeps_the_scores_on_the_old(shared_data, french):
    old = list(read_conllu(shared_data / "ud" / "fr_sequoia" / "dev.conllu.xz"))
    other = list(read_conllu(shared_data / "ud" / "fr_gsd" / "dev.conllu.xz"))
    tuned = train(other[:200], init=french)
    before, after = evaluate(french, old), evaluate(tuned, old)
    assert all(after[measure] > before[measure] - 0.4 for measure in ("upos", "las", "lemmas", "ufeats"))
    assert after["from_text"]["sentences"] > before["from_text"]["sentences"] - 0.4
    assert evaluate(tuned, other[-400:])["las"] > evaluate(french, other[-400:])["las"]
