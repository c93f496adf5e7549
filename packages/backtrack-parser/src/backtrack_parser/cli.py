"""The ``backtrack-parser`` command. Commands import what they need, so that help is instant."""

import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from backtrack_parser.settings import Settings
from rl_core.runtime.cli import FLAGS, Encoding, InputPath, JsonFlag, make_app, print_results, run_app
from rl_core.runtime.output import check_output, replacing

app = make_app("backtrack-parser", "A tagger and dependency parser that learns when to go back.")


@app.command
def train(
    treebank: InputPath,
    /,
    *,
    out: Path,
    dev: Path | None = None,
    init: Path | None = None,
    vectors: Path | None = None,
    settings: Annotated[Settings | None, FLAGS] = None,
    encoding: Encoding = None,
    as_json: JsonFlag = False,
) -> None:
    """Train a model on a CoNLL-U file.

    Args:
        out: The model file, written when training completes.
        dev: Chooses the epoch that is kept. Without it, a part of the treebank is held out.
        init: A model to fine-tune. It keeps its machine, sizes, look-ahead and way of going back.
        vectors: Pretrained word vectors, in the text format of word2vec, GloVe or fastText.
    """
    check_output(out, treebank, dev, init, vectors)
    from backtrack_parser import training

    parser = training.train(
        treebank, dev, settings, init=init, vectors=vectors, encoding=encoding, progress=True
    )
    parser.save(out)
    print_results({"dev": parser.info["dev_scores"], **parser.info["trained_on"]}, as_json)


@app.command
def parse(
    model: Path,
    file: InputPath,
    /,
    *,
    out: Path | None = None,
    beam: int = 1,
    confidence: bool = False,
    encoding: Encoding = None,
) -> None:
    """Fill in UPOS, HEAD and DEPREL in a CoNLL-U file, and keep all else as it is.

    Args:
        out: Write here, once all is parsed, instead of to standard output.
        beam: Above 1, search with a beam of this width instead of going back.
        confidence: Add UposConfidence and ArcConfidence to the MISC column.
    """
    if out:
        check_output(out, model, file)
    from backtrack_parser import load, read_conllu

    sentences = load(model).stream(read_conllu(file, encoding), beam=beam)
    with replacing(out) if out else nullcontext(sys.stdout.buffer) as output:
        for sentence in sentences:
            output.write(sentence.to_conllu(confidence=confidence).encode())


@app.command
def evaluate(
    model: Path,
    gold: InputPath,
    /,
    *,
    against: Path | None = None,
    beam: int = 1,
    encoding: Encoding = None,
    as_json: JsonFlag = False,
) -> None:
    """Score a model on an annotated CoNLL-U file, and show what it spent.

    Args:
        against: Another model: add the gains over it, with paired bootstrap p-values.
        beam: Above 1, search with a beam of this width instead of going back.
    """
    from backtrack_parser import evaluation, load
    from backtrack_parser.treebank import read_annotated

    parser, baseline = load(model), load(against) if against else None
    sentences = read_annotated(gold, tags=True, trees=parser.machine != "tagger", encoding=encoding)
    results = evaluation.evaluate(parser, sentences, beam=beam)
    if baseline:
        results["against"] = evaluation.compare(parser, baseline, sentences, beam=beam)
    print_results(results, as_json)


@app.command
def demo(*, seed: int = 0, as_json: JsonFlag = False) -> None:
    """Train on generated sentences, without look-ahead, and show what BACK gains and what it costs."""
    plain = Settings(regime="rl", lookahead=0, epochs=6, hidden=64, embedding=32, seed=seed)
    from backtrack_parser import evaluation, grammar, training

    treebank, test = grammar.generate(2_000, seed), grammar.generate(500, seed + 1)
    results = {}
    for name, settings in (("without_back", plain), ("with_back", replace(plain, regime="rlb"))):
        scores = evaluation.evaluate(training.train(treebank, settings=settings, progress=True), test)
        results[name] = {
            key: scores[key] for key in ("upos", "las", "backs", "actions_per_word", "words_per_second")
        }
    print_results(results, as_json)


def main() -> None:
    run_app(app)
