"""The ``backtrack-parser`` command. Commands import what they need, so that help is instant."""

import gc
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from backtrack_parser.settings import Input, Settings
from rl_core.runtime.cli import (
    FLAGS,
    Device,
    Encoding,
    Jobs,
    JsonFlag,
    Ray,
    Resume,
    make_app,
    print_results,
    run_app,
    thread_count,
)
from rl_core.runtime.output import check_output, writing
from rl_core.runtime.training import train_to

_PACKAGE = "backtrack-parser"
app = make_app(_PACKAGE, "A tagger and dependency parser that learns when to go back.")
ModelName = Annotated[Path, Parameter(help="A model file, or en or fr for one that is included.")]
_DEMO = {
    "en": ["She didn't think the old plan would work.", "The book that you lent me is on John's desk."],
    "fr": ["Le chat du voisin n'aime pas la pluie.", "Nous irons au marché s'il fait beau."],
}
_NOT_INCREMENTAL = (
    "this model looks ahead, or waits before it goes back, so its counts miss the word that caused them. "
    "For a model of reading, train with --lookahead 0 --back-to least-certain"
)


@app.command
def train(
    treebank: Path,
    /,
    *,
    out: Path,
    dev: Path | None = None,
    init: Path | None = None,
    vectors: Path | None = None,
    settings: Annotated[Settings | None, FLAGS] = None,
    resume: Resume = False,
    device: Device = "cpu",
    encoding: Encoding = None,
    as_json: JsonFlag = False,
) -> None:
    """Train a model on a CoNLL-U file.

    Args:
        out: The model file, written when training completes.
        dev: Chooses the epoch that is kept. Without it, a part of the treebank is held out.
        init: A model to fine-tune, or en or fr. It keeps its machine, sizes, look-ahead and BACK.
        vectors: Pretrained word vectors, in the text format of word2vec, GloVe or fastText.
    """

    def learn(checkpoint: Path) -> Any:
        from backtrack_parser import training

        given: Any = {
            "init": init,
            "vectors": vectors,
            "encoding": encoding,
            "resume": resume,
            "device": device,
        }
        return training.train(treebank, dev, settings, checkpoint=checkpoint, **given)

    if parser := train_to(out, [treebank, dev, init, vectors], learn):
        print_results({"dev": parser.info["dev_scores"], **parser.info["trained_on"]}, as_json)


@app.command
def parse(
    model: ModelName,
    /,
    *files: Path,
    out: Path | None = None,
    kind: Annotated[Input, Parameter(name="--input")] = "auto",
    output: Literal["conllu", "json"] = "conllu",
    beam: int = 1,
    confidence: bool = False,
    jobs: Jobs = 1,
    ray: Ray = None,
    encoding: Encoding = None,
    as_json: JsonFlag = False,
) -> None:
    """Tag and parse text. In a CoNLL-U file, fill in UPOS, HEAD and DEPREL, and keep all else as it is.

    Args:
        files: One, or - for standard input; or several, with a folder for --out.
        out: Write here, once all is parsed, instead of to standard output.
        kind: Running text, a sentence on each line, lines of words between spaces, or CoNLL-U. By default,
            the file's name and start decide between text and CoNLL-U.
        output: CoNLL-U, or a line of JSON for each sentence.
        beam: Above 1, search with a beam of this width instead of going back.
        confidence: Add UposConfidence and ArcConfidence to the MISC column.
        as_json: Short for --output json.
    """
    from backtrack_parser.files import parse_path
    from rl_core.runtime.model_file import find_model
    from rl_core.runtime.shards import convert_files

    # Parsing makes a list for each word and no cycles, so searching for them is lost time.
    gc.set_threshold(200_000)
    output = "json" if as_json else output
    options: Any = {
        "kind": kind,
        "output": output,
        "beam": beam,
        "confidence": confidence,
        "encoding": encoding,
    }
    path = Path(find_model(model, _PACKAGE))
    convert = partial(parse_path, path.resolve() if ray else path, threads=thread_count(), **options)
    convert_files(convert, files, out, ".jsonl" if output == "json" else ".conllu", path, options, jobs, ray)


@app.command
def trace(
    model: ModelName,
    text: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    kind: Annotated[Input, Parameter(name="--input")] = "auto",
    html: Path | None = None,
    svg: Path | None = None,
) -> None:
    """Show each action on a text, with the stack and the Q-values.

    Args:
        text: The text itself, or - to read it or CoNLL-U from standard input.
        kind: As for parse.
        html: Also write a page that steps through the tree and the reading path.
        svg: Also write a picture of the final trees.
    """
    for path in filter(None, (html, svg)):
        check_output(path, model)
    from backtrack_parser import drawing, load
    from backtrack_parser.files import read_input
    from backtrack_parser.trees.svg import trees_svg

    parser = load(model)
    split: Any = "text" if kind == "auto" else kind
    traces = parser.trace(read_input(parser, "-", kind) if text == "-" else text, split)
    if html:
        with writing(html) as file:
            file.write(drawing.trace_html(traces))
    if svg:
        with writing(svg) as file:
            file.write(trees_svg([one.sentence for one in traces]))
    print("\n\n".join("\n".join(drawing.trace_lines(one)) for one in traces))


@app.command
def read(
    model: ModelName,
    file: Path,
    /,
    *,
    column: str | None = None,
    out: Path | None = None,
    encoding: Encoding = None,
) -> None:
    """Write a CSV row for each displayed word: its actions, BACKs, revisions and confidence.

    Args:
        file: A table of items, whose columns pass through, or a text with an item on each line.
        column: The table's column of texts, if it is not named sentence or text.
        out: Write here instead of to standard output.
    """
    if out:
        check_output(out, model, file)
    from backtrack_parser import load
    from backtrack_parser.reading.items import read_file

    parser = load(model)
    if (rules := parser.model.layout.rules).lookahead or rules.waits:
        print(_NOT_INCREMENTAL, file=sys.stderr)
    with writing(out) as output:
        read_file(parser, file, output, column, encoding)


@app.command
def evaluate(
    model: ModelName,
    gold: Path,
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
    from backtrack_parser.io.annotations import read_annotated

    parser, baseline = load(model), load(against) if against else None
    sentences = read_annotated(gold, tags=True, trees=parser.machine != "tagger", encoding=encoding)
    results = evaluation.evaluate(parser, sentences, beam=beam)
    if baseline:
        results["against"] = evaluation.compare(parser, baseline, sentences, beam=beam)
    print_results(results, as_json)


@app.command
def demo(*, seed: int = 0, as_json: JsonFlag = False) -> None:
    """Parse an English and a French sentence with the included models.

    Args:
        seed: Chooses the sentences.
    """
    from backtrack_parser import load

    results = {}
    for name, texts in _DEMO.items():
        text = texts[seed % len(texts)]
        [sentence] = load(name).parse(text, split="lines")
        words, heads = sentence.words, sentence.heads or []
        arcs = zip(words, sentence.upos or (), sentence.deprels or (), heads, strict=True)
        tree = {
            f"{n} {word}": f"{tag:<6}{label}" + f" of {words[head - 1]}" * (head > 0)
            for n, (word, tag, label, head) in enumerate(arcs, 1)
        }
        results[name] = {"text": text, **tree, "actions": sentence.actions, "backs": sentence.backs}
    print_results(results, as_json)


def main() -> None:
    run_app(app)
