"""The model fr on French GSD, which it was not trained on, beside spaCy's pipeline for the same treebank."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import conllu
import numpy as np
import spacy
from harness import BUILD, Case, script
from spacy import displacy
from spacy.training import Example

import backtrack_parser as bp
from backtrack_parser.drawing import trace_html
from backtrack_parser.text.gold import raw_text
from benchmarking import measure

PEERS = Path(__file__).resolve().parents[2] / "packages/backtrack-parser/benchmarks"
sys.path.insert(0, str(PEERS))
import spacy_peer  # noqa: E402

SPACY = (
    f"import sys; sys.path.insert(0, {str(PEERS)!r}); import spacy_peer; spacy_peer.parse_file(*sys.argv[1:])"
)
# A command's large input is this many copies, so that its start does not hide the rest.
COPIES = 8


def sample(sentences, stem, copies):
    given = SimpleNamespace(gold=sentences, words=[sentence.words for sentence in sentences], copies=copies)
    given.lines = [raw_text([sentence])[0].strip() for sentence in sentences]
    given.paragraphs = [" ".join(given.lines[n : n + 10]) for n in range(0, len(sentences), 10)]
    given.text, given.conllu = "\n\n".join(given.paragraphs), "".join(s.to_conllu() for s in sentences)
    for suffix, content in {
        "txt": f"{given.text}\n\n" * copies,
        "conllu": given.conllu * copies,
        "gold": given.conllu,
        "items": "\n".join(given.lines),
    }.items():
        setattr(given, f"{suffix}_file", path := stem.with_suffix(f".{suffix}"))
        path.write_text(content, "utf-8")
    return given


def cases(data, folder):
    sentences = [
        s for split in ("dev", "test") for s in bp.read_conllu(data / f"ud/fr_gsd/{split}.conllu.xz")
    ]
    sizes = sample(sentences[:1], folder / "small", 1), sample(sentences, folder / "large", COPIES)
    spacy_peer.train(data / "ud/fr_sequoia", pipeline := BUILD.parent / "backtrack-parser/spacy/fr_sequoia")
    parser, nlp = bp.load("fr"), spacy_peer.load_for_text(pipeline, "fr")
    for given in sizes:
        given.parsed, given.docs = parser.parse(given.words), docs(nlp, given)
    yield from methods(parser, nlp, sizes)
    yield from forms(sizes)
    yield from watching(parser, nlp, (sizes[0], sample(sentences[:50], folder / "some", 1)), folder)
    yield from training(nlp, (sample(sentences[:50], folder / "some", 1), sizes[1]), folder)
    yield Case("`load`", lambda _: bp.load("fr"), "spaCy", lambda _: spacy_peer.load(pipeline))
    yield Case(
        "`save`", lambda _: parser.save(folder / "out"), "spaCy", lambda _: nlp.to_disk(folder / "nlp")
    )
    yield from commands(parser, pipeline, sizes, folder / "out")


def docs(nlp, given):
    return list(nlp.pipe(spacy_peer.as_doc(nlp, words) for words in given.words))


def examples(nlp, given):
    return [
        Example.from_dict(
            spacy_peer.as_doc(nlp, s.words),
            {
                "tags": s.upos,
                "heads": [(head or n) - 1 for n, head in enumerate(s.heads, 1)],
                "deps": s.deprels,
            },
        )
        for s in given.gold
    ]


def methods(parser, nlp, sizes):
    def on_words(given):
        return docs(nlp, given)

    def on_text(given):
        return list(nlp.pipe(given.paragraphs, batch_size=32))

    for given in sizes:
        given.examples = examples(nlp, given)
    for name, ours, theirs in (
        ("`parse`, `stream`: words", lambda g: parser.parse(g.words), on_words),
        ("`parse`, `stream`: text", lambda g: parser.parse(g.text), on_text),
        ("`parse(beam=8)`", lambda g: parser.parse(g.words, beam=8), on_words),
        (
            "`segment`",
            lambda g: list(parser.segment(g.text)),
            lambda g: list(map(nlp.make_doc, g.paragraphs)),
        ),
        ("`read`", lambda g: bp.read(parser, g.lines), on_text),
        ("`evaluate`", lambda g: bp.evaluate(parser, g.gold), lambda g: nlp.evaluate(g.examples)),
    ):
        yield Case(name, ours, "spaCy", theirs, sizes)
    yield Case(
        "`compare`",
        lambda g: bp.compare(parser, parser, g.gold),
        "Floor: parsing twice",
        lambda g: [parser.parse(g.words) for _ in range(2)],
        sizes,
    )


def forms(sizes):
    for given in sizes:
        given.trees = conllu.parse(given.conllu)
    for name, ours, beside, theirs in (
        (
            "`read_conllu`",
            lambda g: list(bp.read_conllu(g.gold_file)),
            "conllu",
            lambda g: conllu.parse(g.conllu),
        ),
        (
            "`to_conllu`",
            lambda g: [s.to_conllu() for s in g.parsed],
            "conllu",
            lambda g: [t.serialize() for t in g.trees],
        ),
        (
            "`to_dict`",
            lambda g: [s.to_dict() for s in g.parsed],
            "spaCy",
            lambda g: [d.to_json() for d in g.docs],
        ),
        (
            "`to_tokenlist`",
            lambda g: [s.to_tokenlist() for s in g.parsed],
            "Floor: `conllu.parse`",
            lambda g: conllu.parse(g.conllu),
        ),
        (
            "`to_nltk`",
            lambda g: [s.to_nltk() for s in g.parsed],
            "conllu's `to_tree`",
            lambda g: [t.to_tree() for t in g.trees],
        ),
        ("`to_svg`", lambda g: [s.to_svg() for s in g.parsed], "displaCy", lambda g: displacy.render(g.docs)),
    ):
        yield Case(name, ours, beside, theirs, sizes)


def watching(parser, nlp, sizes, folder):
    def feed(given):
        for words in given.words:
            reader = parser.reader()
            for word in words:
                reader.feed(word)
            reader.finish()

    def prefixes(given):
        return [
            nlp(spacy_peer.as_doc(nlp, words[: n + 1])) for words in given.words for n in range(len(words))
        ]

    def play(given):
        for number in range(len(given.gold)):
            (_, info), ended = given.env.reset(options={"sentence": number}), False
            while not ended:
                _, _, ended, _, info = given.env.step(np.argmin(info["oracle_costs"]))

    for given in sizes:
        given.traces, given.env = parser.trace(given.words), bp.ParsingEnv(given.gold)
        given.steps = [trace.steps for trace in given.traces]
    as_json = "Floor: its steps as JSON"
    yield Case("`trace`", lambda g: parser.trace(g.words), as_json, lambda g: json.dumps(g.steps), sizes)
    yield Case("`trace_html`", lambda g: trace_html(g.traces), as_json, lambda g: json.dumps(g.steps), sizes)
    yield Case("`reader`, `feed`, `finish`", feed, "spaCy on each prefix", prefixes, sizes)
    yield Case(
        "`ParsingEnv`: `reset`, `step`", play, "Floor: `trace`", lambda g: parser.trace(g.words), sizes
    )
    yield Case(
        "`backtrack-parser trace`",
        lambda g: measure("backtrack-parser", "trace", "fr", g.text, "--html", folder / "out"),
        "Floor: the command `parse`",
        lambda g: measure("backtrack-parser", "parse", "fr", g.txt_file),
        sizes,
    )


def training(nlp, sizes, folder):
    def update(given):
        trained = spacy.util.load_model_from_config(nlp.config, auto_fill=True)
        pairs = examples(trained, given)
        optimizer = trained.initialize(lambda: pairs)
        for first in range(0, len(pairs), 32):
            trained.update(pairs[first : first + 32], sgd=optimizer)

    yield Case(
        "`train`, one epoch", lambda g: bp.train(g.gold, None, bp.Settings(epochs=1)), "spaCy", update, sizes
    )
    yield Case(
        "`backtrack-parser train`, one epoch",
        lambda g: measure("backtrack-parser", "train", g.gold_file, "--epochs", 1, "--out", folder / "out"),
        "Floor: the API's",
        lambda g: bp.train(g.gold, None, bp.Settings(epochs=1)),
        sizes,
    )


def commands(parser, pipeline, sizes, out):
    def run(verb, file, *flags):
        return lambda g: measure("backtrack-parser", verb, "fr", getattr(g, file), *flags)

    def peer(given):
        return script(SPACY, pipeline, "fr", given.txt_file, out)

    def spacy_once(given):
        return script(SPACY, pipeline, "fr", given.items_file, out)

    yield Case("`backtrack-parser parse`: text", run("parse", "txt_file", "--out", out), "spaCy", peer, sizes)
    for name, command, api in (
        ("text", run("parse", "txt_file", "--out", out), lambda g: parser.parse(f"{g.text}\n\n" * g.copies)),
        ("CoNLL-U", run("parse", "conllu_file", "--out", out), lambda g: parser.parse(g.words * g.copies)),
        (
            "text to JSON",
            run("parse", "txt_file", "--json", "--out", out),
            lambda g: parser.parse(f"{g.text}\n\n" * g.copies),
        ),
    ):
        yield Case(
            f"`backtrack-parser parse`: {name}", command, "Floor: the API's, in memory", api, sizes[1:], True
        )
    yield Case(
        "`backtrack-parser read`", run("read", "items_file", "--out", out), "spaCy's parse", spacy_once, sizes
    )
    yield Case(
        "`backtrack-parser evaluate`", run("evaluate", "gold_file"), "spaCy's parse", spacy_once, sizes
    )
