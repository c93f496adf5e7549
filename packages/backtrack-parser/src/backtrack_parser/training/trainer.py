"""Training a model from a treebank."""

import os
import time
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from backtrack_parser.io.annotations import Sentences, read_annotated
from backtrack_parser.io.vectors import read_vectors
from backtrack_parser.model import Description, Model, lay_out
from backtrack_parser.model.layout import DECISIVE_BIAS
from backtrack_parser.morphology import learn_morphology
from backtrack_parser.morphology.scoring import score_morphology
from backtrack_parser.parser import Parser, load
from backtrack_parser.sentence import Sentence
from backtrack_parser.settings import Regime, Settings, resolve
from backtrack_parser.text.learning import learn_segmenter
from backtrack_parser.text.scoring import score_segmenter
from backtrack_parser.training.calibration import calibrate
from backtrack_parser.training.corpus import encode_corpus
from rl_core import ranks
from rl_core.runtime.errors import InputError, StrPath, keeping_last_good

_SENTENCES_PER_HELD_OUT = 20
_MAX_HELD_OUT = 500


def train(
    treebank: Sentences,
    dev: Sentences | None = None,
    settings: Settings | None = None,
    *,
    init: Parser | StrPath | None = None,
    vectors: StrPath | None = None,
    encoding: str | None = None,
    show_progress: bool = True,
    checkpoint: StrPath | None = None,
    resume: bool = False,
    device: str = "cpu",
) -> Parser:
    """Train on a CoNLL-U file or on annotated sentences.

    Args:
        dev: Chooses the epoch that is kept and calibrates the confidences. Without it, one training
            sentence in twenty, and at most 500, are held out.
        init: A model to fine-tune, which gains any new words, tags and labels. It keeps its machine, its
            sizes, its look-ahead and its way of going back.
        vectors: A text file of pretrained word vectors.
        show_progress: Show a bar, if standard error is a terminal.
        checkpoint: A file that keeps the run as it goes. Delete it once the model is saved.
        resume: Go on from ``checkpoint``, if it exists.
        device: Where the network is trained: ``cpu``, ``cuda`` or ``auto``.
    """
    started = time.process_time()
    settings = settings or Settings()
    base = _initial_model(init)
    if base:
        settings = _inherit_settings(settings, base)
    sentences, held_out = _read_splits(treebank, dev, settings.machine != "tagger", encoding)
    n_words = sum(len(sentence.words) for sentence in sentences)
    resolved = resolve(settings, n_words, fine_tuning=base is not None)
    layout = lay_out(resolved, sentences, base.layout if base else None)
    pretrained = None if vectors is None else read_vectors(vectors, encoding)

    # torch takes seconds to import, so mistakes in the files are reported first.
    from backtrack_parser.training.distributed import RankLearner
    from backtrack_parser.training.epochs import Run
    from backtrack_parser.training.learner import Learner

    learner_type = RankLearner if ranks.count() > 1 else Learner
    learner = learner_type(encode_corpus(sentences, layout), layout, resolved, base, pretrained, device)
    run = Run(learner, held_out, base, pretrained, checkpoint, resume)
    segmenter = learn_segmenter(sentences, held_out, resolved.seed, base.segmenter if base else None)
    morphology = learn_morphology(
        sentences, held_out, resolved.seed, base.morphology if base else None, trees=layout.rules.parsing
    )

    def finished(model: Model, description: Description) -> Parser:
        return Parser(replace(model, segmenter=segmenter, morphology=morphology, description=description))

    with keeping_last_good(lambda: finished(run.latest_model(), Description(asdict(resolved)))):
        model, scores = run.fit(show_progress)
    model = calibrate(model, held_out)
    scores |= {f"{name}_f1": f1 for name, f1 in score_segmenter(segmenter, held_out).items()}
    scores |= score_morphology(morphology, finished(model, Description()).parse(held_out), held_out)

    trained_on: dict[str, object] = {}
    if isinstance(treebank, str | os.PathLike):
        trained_on["file"] = Path(treebank).name
    trained_on |= {"sentences": len(sentences), "words": n_words, "dev_sentences": len(held_out)}
    trained_on["cpu_seconds"] = round(time.process_time() - started, 1)
    if vectors:
        trained_on["vectors"] = Path(vectors).name
    if base:
        trained_on["init"] = base.description.trained_on
    return finished(model, Description(asdict(resolved), trained_on, scores))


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


def _read_splits(
    treebank: Sentences, dev: Sentences | None, trees: bool, encoding: str | None
) -> tuple[list[Sentence], list[Sentence]]:
    """Return the sentences to train on, and those to validate on."""
    sentences = read_annotated(treebank, tags=True, trees=trees, encoding=encoding)
    if dev is not None:
        return sentences, read_annotated(dev, tags=True, trees=trees, encoding=encoding)
    if len(sentences) < 2:
        raise InputError("training needs at least two sentences, or a dev set")
    n_held_out = min(_MAX_HELD_OUT, max(1, len(sentences) // _SENTENCES_PER_HELD_OUT))
    # The same sentences are held out whatever the seed, so that dev scores can be compared.
    order = np.random.default_rng(0).permutation(len(sentences)).tolist()
    held_out = [sentences[index] for index in order[:n_held_out]]
    kept = [sentences[index] for index in sorted(order[n_held_out:])]
    return kept, held_out
