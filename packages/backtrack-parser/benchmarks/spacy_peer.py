"""spaCy's tagger and parser, trained and applied on gold words and gold sentences."""

import lzma
from pathlib import Path

import conllu
import spacy
from spacy.cli.init_config import init_config
from spacy.cli.train import train as run_training
from spacy.tokens import Doc, DocBin
from thinc.api import NumpyOps, set_current_ops

# Training reads about this many words, in 10 to 40 epochs, and keeps its best model on dev.
WORDS = 950_000

# spaCy's own BLIS has no kernel for some processors, where numpy's OpenBLAS is three times as fast.
set_current_ops(NumpyOps(use_blis=False))


def read_words(path: Path) -> list[list[dict]]:
    with lzma.open(path, "rt", encoding="utf-8") as file:
        return [[word for word in tree if isinstance(word["id"], int)] for tree in conllu.parse_incr(file)]


def _write_corpus(sentences: list[list[dict]], path: Path) -> None:
    vocab, corpus = spacy.blank("xx").vocab, DocBin()
    for words in sentences:
        heads = [(word["head"] or word["id"]) - 1 for word in words]
        labels = [word["deprel"] if word["head"] else "ROOT" for word in words]
        forms, tags = [word["form"] for word in words], [word["upos"] for word in words]
        corpus.add(Doc(vocab, words=forms, tags=tags, heads=heads, deps=labels))
    corpus.to_disk(path)


def train(treebank: Path, folder: Path) -> None:
    """Train the efficiency configuration into ``folder``, unless that has been done."""
    if (done := folder / "trained").exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    sentences = read_words(treebank / "train.conllu.xz")
    _write_corpus(sentences, folder / "train.spacy")
    _write_corpus(read_words(treebank / "dev.conllu.xz"), folder / "dev.spacy")
    init_config(lang="xx", pipeline=["tagger", "parser"], optimize="efficiency").to_disk(
        folder / "config.cfg"
    )
    overrides = {
        "paths.train": str(folder / "train.spacy"),
        "paths.dev": str(folder / "dev.spacy"),
        "corpora.train.gold_preproc": True,
        "corpora.dev.gold_preproc": True,
        # The default, 30, would give up many of a small treebank's labels.
        "components.parser.min_action_freq": 3,
        "training.max_epochs": min(40, max(10, WORDS // sum(map(len, sentences)))),
        "training.score_weights.dep_las": 0.5,
        "training.score_weights.dep_uas": 0.0,
    }
    run_training(folder / "config.cfg", folder, overrides=overrides)
    done.touch()


def load(folder: Path) -> spacy.Language:
    return spacy.load(folder / "model-best")


def as_doc(nlp: spacy.Language, words: list[str]) -> Doc:
    """Return one sentence, which the parser may not split."""
    return Doc(nlp.vocab, words=words, sent_starts=[True] + [False] * (len(words) - 1))


def columns(doc: Doc) -> tuple[list[str], list[int], list[str]]:
    """Return a parsed sentence's UPOS, HEAD and DEPREL."""
    heads = [0 if token.head == token else token.head.i + 1 for token in doc]
    labels = [token.dep_ if head else "root" for token, head in zip(doc, heads, strict=True)]
    return [token.tag_ for token in doc], heads, labels


def load_for_text(folder: Path, language: str) -> spacy.Language:
    """Return the pipeline with spaCy's own tokenizer for the language."""
    nlp = load(folder)
    rules = spacy.blank(language).tokenizer
    nlp.tokenizer = spacy.tokenizer.Tokenizer(nlp.vocab).from_bytes(
        rules.to_bytes(exclude=["vocab"]), exclude=["vocab"]
    )
    return nlp


def parse_file(folder: str, language: str, path: str, out: str) -> None:
    """Parse running text into CoNLL-U with a pipeline that `train` made."""
    _write_parses(load_for_text(Path(folder), language), path, out)


def parse_file_with_stock_model(model: str, path: str, out: str) -> None:
    """Do the same with one of spaCy's own pipelines, without its entity recogniser."""
    _write_parses(spacy.load(model, exclude=["ner"]), path, out)


def _write_parses(nlp: spacy.Language, path: str, out: str) -> None:
    paragraphs = (" ".join(paragraph.split()) for paragraph in Path(path).read_text("utf-8").split("\n\n"))
    with Path(out).open("w", encoding="utf-8") as file:
        for sentence in (sentence for doc in nlp.pipe(paragraphs, batch_size=32) for sentence in doc.sents):
            before = sentence.start - 1
            lines = [f"# text = {sentence.text}\n"]
            for word in sentence:
                head = 0 if word.head == word else word.head.i - before
                note = "_" if word.whitespace_ else "SpaceAfter=No"
                analysis = (
                    f"{word.lemma_}\t{word.pos_}\t{word.tag_}\t{str(word.morph) or '_'}\t{head}\t{word.dep_}"
                )
                lines.append(f"{word.i - before}\t{word.text}\t{analysis}\t_\t{note}\n")
            file.write("".join(lines) + "\n")
