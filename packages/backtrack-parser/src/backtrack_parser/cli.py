"""The ``backtrack-parser`` command. Commands import what they need, so that help is instant."""

import gc
import json
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from backtrack_parser.settings import PACKAGE, Input, Output, Settings
from rl_core.runtime.cli import (
    FLAGS,
    Device,
    Encoding,
    Jobs,
    JsonFlag,
    OutputFile,
    OutputFileOrFolder,
    Ray,
    Resume,
    claim_files,
    make_app,
    print_results,
    run_app,
    thread_count,
)
from rl_core.runtime.errors import InputError
from rl_core.runtime.files.claims import check_claims
from rl_core.runtime.files.output import check_picture, save_picture, writing
from rl_core.runtime.files.paths import descriptor_named
from rl_core.runtime.training import train_to

if TYPE_CHECKING:
    from backtrack_parser.parser import Parser

app = make_app(PACKAGE, "A tagger and dependency parser that learns when to go back.")
ModelName = Annotated[
    Path, Parameter(help="A model file, or one that is included: en, fr or en_incremental.")
]
Budget = Annotated[
    float, Parameter(help="The share of the words, from 0 to 1, that the second reader may read again.")
]
EncoderFolder = Annotated[
    Path | None, Parameter(help="A copy of the second reader's encoder, so that nothing is downloaded.")
]
Abbreviations = Annotated[
    Path | None, Parameter(help="A file with a word such as approx. on each line, whose stop is its own.")
]
InputKind = Annotated[Input, Parameter(name="--input")]
_DEMO = {
    "en": ["She didn't think the old plan would work.", "The book that you lent me is on John's desk."],
    "fr": ["Le chat du voisin n'aime pas la pluie.", "Nous irons au marché s'il fait beau."],
}


def _model_file(name: Path) -> Path:
    """Return the file that a model's name stands for, which may be an included one."""
    from rl_core.runtime.files.model_file import find_model

    return Path(find_model(name, PACKAGE))


def _abbreviations_in(file: Path | None, encoding: str | None) -> tuple[str, ...]:
    from backtrack_parser.text.abbreviations import read_abbreviations

    return tuple(read_abbreviations(file, encoding)) if file else ()


@app.command
def train(
    treebank: Path,
    /,
    *,
    out: OutputFile,
    dev: Path | None = None,
    init: Path | None = None,
    vectors: Path | None = None,
    encoder: str | None = None,
    unlabelled: Annotated[tuple[Path, ...], Parameter(consume_multiple=True, negative=())] = (),
    abbreviations: Abbreviations = None,
    settings: Annotated[Settings | None, FLAGS] = None,
    resume: Resume = False,
    device: Device = "cpu",
    encoding: Encoding = None,
    as_json: JsonFlag = False,
) -> None:
    """Train a model on a CoNLL-U file, in which any annotation may be blank.

    Args:
        out: The model file, written when training completes.
        dev: Chooses the epoch that is kept. Without it, a part of the treebank is held out.
        init: A model to fine-tune, or en or fr. It keeps its machine, sizes, look-ahead and BACK.
        vectors: Pretrained word vectors, in the text format of word2vec, GloVe or fastText.
        encoder: Add a second reader on this BERT-like model: a name on the Hugging Face hub, or a folder.
        unlabelled: Files of prose, which the second reader labels for the first to learn from.
    """

    def learn(checkpoint: Path) -> "Parser":
        from backtrack_parser import training

        return training.train(
            treebank,
            dev,
            settings,
            init=init,
            vectors=vectors,
            encoder=encoder,
            unlabelled=unlabelled,
            abbreviations=_abbreviations_in(abbreviations, encoding),
            encoding=encoding,
            checkpoint=checkpoint,
            resume=resume,
            device=device,
        )

    init_file = _model_file(init) if init else None
    parser = train_to(out, [treebank, dev, init_file, vectors, abbreviations, *unlabelled], learn)
    if parser:
        print_results({"dev": parser.info["dev_scores"], **parser.info["trained_on"]}, as_json)


@app.command
def parse(
    model: ModelName,
    /,
    *files: Path,
    out: OutputFileOrFolder | None = None,
    kind: InputKind = "auto",
    output: Output = "conllu",
    budget: Budget = 0,
    encoder: EncoderFolder = None,
    abbreviations: Abbreviations = None,
    keep: bool = False,
    beam: int = 1,
    alternatives: int = 1,
    confidence: bool = False,
    jobs: Jobs = 1,
    ray: Ray = None,
    encoding: Encoding = None,
    as_json: JsonFlag = False,
) -> None:
    """Tag and parse text. In a CoNLL-U file, replace the columns that the model predicts.

    Args:
        files: One, or - for standard input; or several, with a folder for --out.
        out: Write here, once all is parsed, instead of to standard output.
        kind: Running text, a sentence on each line, lines of words between spaces, or CoNLL-U. By default,
            the file's name and start decide between text and CoNLL-U.
        output: CoNLL-U, or a line of JSON for each sentence.
        beam: Above 1, search with a beam of this width instead of going back.
        alternatives: Write this many of the best parses of each sentence.
        keep: Fill only the blanks of a CoNLL-U file, and build each tree around the arcs that it gives.
        confidence: Write each sentence's confidence, and each word's in the MISC column.
        as_json: Short for --output json.
    """
    # Parsing makes a list for each word and no cycles, so searching for them is lost time.
    gc.set_threshold(200_000)
    if abbreviations and out and not Path(out).is_dir() and not out.endswith("/"):
        check_claims(reads=[abbreviations], streams=[out])
    # A cluster's workers have another working directory.
    model_file = _model_file(model).resolve() if ray else _model_file(model)
    from backtrack_parser.files import ParseOptions, load_and_parse_file
    from rl_core.runtime.parallel.shards import convert_files

    options = ParseOptions(
        kind=kind,
        output="json" if as_json else output,
        beam=beam,
        confidence=confidence,
        encoding=encoding,
        budget=budget,
        keep=keep,
        alternatives=alternatives,
        encoder=str(encoder.resolve()) if encoder else None,
        abbreviations=_abbreviations_in(abbreviations, encoding),
    )
    suffix = ".jsonl" if options.output == "json" else ".conllu"
    convert = partial(load_and_parse_file, model_file, options=options, threads=thread_count())
    convert_files(convert, files, out, suffix, model_file, asdict(options), jobs, ray)


@app.command
def trace(
    model: ModelName,
    text: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    kind: InputKind = "auto",
    budget: Budget = 0,
    encoder: EncoderFolder = None,
    html: OutputFile | None = None,
    svg: OutputFile | None = None,
    encoding: Encoding = None,
    as_json: JsonFlag = False,
) -> None:
    """Show each action on a text, with the stack and the Q-values, and what each BACK changed.

    Args:
        text: The text itself, or - to read it or CoNLL-U from standard input.
        kind: As for parse.
        html: Also write a page that steps through the tree and the reading path.
        svg: Also write a picture of the final trees.
        as_json: Print a line of JSON for each sentence instead of the table.
    """
    # A page or a picture on standard output takes the place of the table.
    prints_picture = any(descriptor_named(path) == 1 for path in (html, svg) if path)
    if as_json and prints_picture:
        raise InputError("--json takes standard output, so give --html and --svg a file")
    claim_files(reads=[_model_file(model), "-" if text == "-" else None], streams=[html, svg])
    from backtrack_parser.drawing import trace_html, trace_lines
    from backtrack_parser.files import read_input
    from backtrack_parser.parser import load
    from backtrack_parser.trees.svg import trees_svg

    parser = load(model, encoder)
    if text == "-":
        traces = parser.trace(read_input(parser, "-", kind, encoding), budget=budget)
    elif kind == "conllu":
        raise InputError("CoNLL-U must come from standard input: give - in place of the text")
    elif any("\ud800" <= character <= "\udfff" for character in text):
        # Python keeps each byte of an argument that it cannot decode as a surrogate.
        raise InputError("the text is not valid UTF-8; send it to standard input (-), with --encoding")
    else:
        traces = parser.trace(text, "text" if kind == "auto" else kind, budget=budget)
    if html:
        with writing(html) as file:
            file.write(trace_html(traces))
    if svg:
        with writing(svg) as file:
            file.write(trees_svg(one.sentence for one in traces))
    if as_json:
        with writing(None) as file:
            file.writelines(json.dumps(one.to_dict(), ensure_ascii=False) + "\n" for one in traces)
    elif not prints_picture:
        print("\n\n".join("\n".join(trace_lines(one)) for one in traces))


@app.command
def read(
    model: Annotated[Path, Parameter(help="A model file, or en_incremental, for which en is short here.")],
    file: Path,
    /,
    *,
    column: str | None = None,
    item: list[str] | None = None,
    position: str | None = None,
    out: OutputFile | None = None,
    encoding: Encoding = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a CSV row for each displayed word: its actions, BACKs, revisions and entropies.

    Args:
        file: A table with an item or a word on each row, whose columns pass through; or a text with an
            item on each line.
        column: The table's column of texts or of words, if it is not named sentence, text or word.
        item: With a word on each row, the column that says which item it is in. Repeat this if it takes
            several, as in --item item --item condition.
        position: The column that numbers the words of an item. Without --item, it says which word of the
            row's whole text to measure, from 1.
        out: Write here instead of to standard output.
        as_json: Write a line of JSON for each word, in which every cell is exactly as it was given.
    """
    model = _reading_model(model)
    claim_files(reads=[_model_file(model), file], streams=[out])
    from backtrack_parser.parser import load
    from backtrack_parser.reading.measures import NOT_INCREMENTAL, is_incremental
    from backtrack_parser.reading.table import read_file

    parser = load(model)
    if not is_incremental(parser):
        print(NOT_INCREMENTAL, file=sys.stderr)
    with writing(out) as output:
        read_file(parser, file, output, column, encoding, as_json, item=item or (), position=position)


def _reading_model(name: Path) -> Path:
    """For the name of an included model, return that of the language's incremental one, if it has one."""
    incremental = Path(f"{name}_incremental")
    if _model_file(name) == name or _model_file(incremental) == incremental:
        return name
    print(f"reading with {incremental}, which sees no word ahead", file=sys.stderr)
    return incremental


@app.command
def evaluate(
    model: ModelName,
    gold: Path,
    /,
    *,
    against: Path | None = None,
    budget: Budget = 0,
    encoder: EncoderFolder = None,
    plot: OutputFile | None = None,
    beam: int = 1,
    encoding: Encoding = None,
    as_json: JsonFlag = False,
) -> None:
    """Score a model on an annotated CoNLL-U file, and show what it spent.

    Args:
        against: Another model: add the gains over it, with paired bootstrap p-values.
        plot: Score five budgets, and draw accuracy against time in this .png, .svg or .pdf file.
        beam: Above 1, search with a beam of this width instead of going back.
    """
    claim_files(reads=[_model_file(model), gold, _model_file(against) if against else None], writes=[plot])
    if plot:
        check_picture(plot)
    from backtrack_parser import evaluation
    from backtrack_parser.io.annotations import read_annotated
    from backtrack_parser.parser import load

    parser = load(model, encoder)
    baseline = load(against) if against else None
    sentences = read_annotated(gold, tags=True, trees=parser.machine != "tagger", encoding=encoding)
    results = evaluation.evaluate(parser, sentences, beam=beam, budget=budget)
    if baseline:
        results["against"] = evaluation.compare(parser, baseline, sentences, beam=beam, budget=budget)
    if plot:
        from backtrack_parser.evaluation.budgets import budget_curve, plot_budget_curve

        points = budget_curve(parser, sentences)
        save_picture(plot_budget_curve(points), plot)
        results["budgets"] = {f"{point.budget:g}": point._asdict() for point in points}
    print_results(results, as_json)


@app.command
def demo(*, seed: int = 0, as_json: JsonFlag = False) -> None:
    """Parse an English and a French sentence with the included models.

    Args:
        seed: Chooses the sentences.
    """
    claim_files(reads=[_model_file(Path(name)) for name in _DEMO])
    from backtrack_parser.parser import load

    results = {}
    for name, texts in _DEMO.items():
        text = texts[seed % len(texts)]
        [sentence] = load(name).parse(text, split="lines")
        rows = {}
        columns = zip(
            sentence.words, sentence.upos or (), sentence.heads or (), sentence.deprels or (), strict=True
        )
        for number, (word, tag, head, label) in enumerate(columns, 1):
            arc = f"{label} of {sentence.words[head - 1]}" if head else label
            rows[f"{number} {word}"] = f"{tag:<6}{arc}"
        results[name] = {"text": text, **rows, "actions": sentence.actions, "backs": sentence.backs}
    print_results(results, as_json)


def main() -> None:
    """Run the command."""
    run_app(app)
