"""Training a model from a treebank."""

import os
import time
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from backtrack_parser.encoders.source import check_extra
from backtrack_parser.evaluation.scores import accuracies
from backtrack_parser.io.annotations import Sentences
from backtrack_parser.io.vectors import read_vectors
from backtrack_parser.model import Description, Model, lay_out
from backtrack_parser.model.layout import DECISIVE_BIAS
from backtrack_parser.morphology import learn_morphology
from backtrack_parser.morphology.scoring import score_morphology
from backtrack_parser.parser import Parser, load
from backtrack_parser.sentence import Sentence
from backtrack_parser.settings import PACKAGE, Regime, Settings, resolve
from backtrack_parser.text.learning import learn_segmenter
from backtrack_parser.text.scoring import score_segmenter
from backtrack_parser.training.calibration import calibrate
from backtrack_parser.training.corpus import encode_corpus
from backtrack_parser.training.splits import read_splits
from backtrack_parser.training.unlabelled import as_paths, opening_paragraphs, sample_prose
from rl_core import ranks
from rl_core.runtime.checkpoint import Checkpoint
from rl_core.runtime.errors import InputError, StrPath, keeping_last_good
from rl_core.runtime.training import refuse_ranks

if TYPE_CHECKING:
    from backtrack_parser.training.second_stage import Teaching


def train(
    treebank: Sentences,
    dev: Sentences | None = None,
    settings: Settings | None = None,
    *,
    init: Parser | StrPath | None = None,
    vectors: StrPath | None = None,
    encoder: StrPath | None = None,
    unlabelled: StrPath | Iterable[StrPath] = (),
    encoding: str | None = None,
    show_progress: bool = True,
    checkpoint: StrPath | None = None,
    resume: bool = False,
    device: str = "cpu",
) -> Parser:
    """Train on a CoNLL-U file or on annotated sentences, in which any annotation may be blank.

    Args:
        dev: Chooses the epoch that is kept and calibrates the confidences. Without it, one complete
            training sentence in twenty, and at most 500, are held out.
        init: A model to fine-tune, which gains any new words, tags and labels. It keeps its machine, its
            sizes, its look-ahead and its way of going back.
        vectors: A text file of pretrained word vectors.
        encoder: Adds a second reader on this BERT-like model: a name on the Hugging Face hub, or a folder.
        unlabelled: Files of prose, which the second reader labels for the first to learn from.
        show_progress: Show a bar, if standard error is a terminal.
        checkpoint: A file that keeps the run as it goes. Delete it once the model is saved.
        resume: Go on from ``checkpoint``, if it exists.
        device: Where the network is trained: ``cpu``, ``cuda`` or ``auto``.
    """
    started = time.process_time()
    base = _initial_model(init)
    settings = _inherit_settings(settings or Settings(), base) if base else settings or Settings()
    prose_files = as_paths(unlabelled)
    uses_encoder = encoder is not None or bool(prose_files)
    if uses_encoder:
        _check_second_reader(settings, encoder, base)
    trees = settings.machine != "tagger"
    sentences, held_out = read_splits(treebank, dev, trees, base is not None, encoding)
    n_words = sum(len(sentence.words) for sentence in sentences)
    resolved = resolve(settings, n_words, fine_tuning=base is not None)
    layout = lay_out(resolved, sentences, base.layout if base else None)
    pretrained = None if vectors is None else read_vectors(vectors, encoding)
    opening_paragraphs(prose_files, encoding)
    segmenter = learn_segmenter(
        sentences, held_out or sentences, resolved.seed, base.segmenter if base else None
    )
    morphology = learn_morphology(
        sentences, held_out, resolved.seed, base.morphology if base else None, trees
    )

    # torch takes seconds to import, so mistakes in the files are reported first.
    from backtrack_parser.training.distributed import RankLearner
    from backtrack_parser.training.epochs import Run
    from backtrack_parser.training.learner import Learner

    second_reader = base.second_reader if base else None
    second_checkpoint = None if checkpoint is None else Path(f"{os.fspath(checkpoint)}.second")
    teaching: Teaching | None = None
    if uses_encoder:
        from backtrack_parser.training.second_stage import SecondStage

        _refuse_stale(checkpoint, resume)
        stage = SecondStage(encoder, second_reader, layout.inventory, device, show_progress)
        prose = sample_prose(
            prose_files, encoding, segmenter, resolved.labelled_words, held_out, resolved.seed
        )
        teaching = stage.run(sentences, held_out, prose, resolved, second_checkpoint, resume)
        second_reader = teaching.reader
        if not (pretrained or base):
            pretrained = teaching.vectors

    learner_type = RankLearner if ranks.count() > 1 else Learner
    corpus = encode_corpus(sentences, layout, teaching.labelled if teaching else ())
    run = Run(
        learner_type(corpus, layout, resolved, base, pretrained, device),
        held_out,
        base,
        pretrained,
        checkpoint,
        resume,
    )

    def whole(model: Model) -> Model:
        description = Description(asdict(resolved))
        return replace(
            model,
            segmenter=segmenter,
            morphology=morphology,
            second_reader=second_reader,
            description=description,
        )

    with keeping_last_good(lambda: Parser(whole(run.latest_model()))):
        model = whole(run.fit(show_progress))
    if base:
        model = replace(model, calibration=base.calibration)
    model, scores = _fit_to_dev(model, held_out, teaching)

    trained_on = _file_names(treebank, vectors, prose_files)
    trained_on |= {"sentences": len(sentences), "words": n_words, "dev_sentences": len(held_out)}
    if corpus.n_prose_words:
        trained_on["labelled_words"] = corpus.n_prose_words
    trained_on["cpu_seconds"] = round(time.process_time() - started, 1)
    if base:
        trained_on["init"] = base.description.trained_on
    if teaching and second_checkpoint:
        second_checkpoint.unlink(missing_ok=True)
    return Parser(replace(model, description=Description(asdict(resolved), trained_on, scores)))


def _check_second_reader(settings: Settings, encoder: StrPath | None, base: Model | None) -> None:
    if encoder is None and not (base and base.second_reader):
        raise InputError("only a second reader can label prose: add --encoder")
    if settings.machine != "tagparser":
        raise InputError(f"a second reader needs the machine tagparser, not {settings.machine}")
    refuse_ranks("a second reader")
    check_extra()


def _refuse_stale(checkpoint: StrPath | None, resume: bool) -> None:
    """Refuse the first reader's checkpoint before the second reader has taken its time."""
    if not resume:
        Checkpoint(checkpoint, PACKAGE, {})


def _fit_to_dev(
    model: Model, dev: list[Sentence], teaching: "Teaching | None"
) -> tuple[Model, dict[str, float]]:
    """Calibrate the model, teach it where a second reading pays, and score it."""
    if not dev:
        return model, {}
    model = calibrate(model, dev)
    parsed = Parser(model).parse(dev)
    scores = accuracies(parsed, dev) | score_morphology(model.morphology, parsed, dev)
    if model.segmenter:
        scores |= {f"{name}_f1": f1 for name, f1 in score_segmenter(model.segmenter, dev).items()}
    if teaching:
        from backtrack_parser.training.going_back import fit_to_first

        reader, second_scores = fit_to_first(teaching.reader, model, dev, teaching.dev_vectors)
        model = replace(model, second_reader=reader)
        scores |= {f"second_reading_{name}": second_scores[name] for name in ("upos", "las")}
    return model, scores


def _file_names(treebank: Sentences, vectors: StrPath | None, prose: list[StrPath]) -> dict[str, object]:
    """Return the names, without their folders, of the files that were learned from."""
    names: dict[str, object] = {}
    if isinstance(treebank, str | os.PathLike):
        names["file"] = Path(treebank).name
    if vectors:
        names["vectors"] = Path(vectors).name
    if prose:
        names["unlabelled"] = [Path(path).name for path in prose]
    return names


def _initial_model(init: Parser | StrPath | None) -> Model | None:
    if init is None:
        return None
    return init.model if isinstance(init, Parser) else load(init).model


def _inherit_settings(settings: Settings, base: Model) -> Settings:
    """Return the settings with what fine-tuning cannot change taken from ``base``."""
    rules = base.layout.rules
    regime: Regime = "rl"
    if rules.backs:
        regime = "rlb"
    elif settings.regime == "sl":
        regime = "sl"
    inherited = replace(
        settings,
        machine=base.machine,
        regime=regime,
        lookahead=rules.lookahead,
        backs=max(rules.backs, 1),
        reach=rules.reach,
        back_to="first-doubt" if rules.waits else "least-certain",
        trust=rules.trust,
        drafts=base.description.settings.get("drafts"),
        always_back=rules.back_bias == DECISIVE_BIAS,
        hidden=base.weights.output.shape[1],
        embedding=base.weights.markers.shape[1],
    )
    defaults = Settings()
    for name, value in asdict(inherited).items():
        if getattr(settings, name) not in (value, getattr(defaults, name)):
            raise InputError(f"fine-tuning cannot change {name}, which is {value} in the initial model")
    return inherited
