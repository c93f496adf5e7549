"""Training a model from a treebank."""

import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from backtrack_parser.encoders.source import check_extra
from backtrack_parser.evaluation.scores import accuracies
from backtrack_parser.io.annotations import Sentences
from backtrack_parser.model import Description, Layout, Model, lay_out
from backtrack_parser.model.layout import DECISIVE_BIAS
from backtrack_parser.morphology import learn_morphology
from backtrack_parser.morphology.scoring import score_morphology
from backtrack_parser.parser import Parser, load
from backtrack_parser.sentence import Sentence
from backtrack_parser.settings import PACKAGE, Regime, ResolvedSettings, Settings, resolve
from backtrack_parser.text.learning import learn_segmenter
from backtrack_parser.text.scoring import score_segmenter
from backtrack_parser.text.segmenter import Segmenter
from backtrack_parser.training.calibration import calibrate
from backtrack_parser.training.corpus import encode_corpus
from backtrack_parser.training.cropping import plain_sentences
from backtrack_parser.training.material import Material, read_material
from backtrack_parser.training.unlabelled import sample_prose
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
    abbreviations: Sequence[str] = (),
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
        abbreviations: Words such as ``"approx."``, whose full stop is their own.
        show_progress: Show a bar, if standard error is a terminal.
        checkpoint: A file that keeps the run as it goes. Delete it once the model is saved.
        resume: Go on from ``checkpoint``, if it exists.
        device: Where the network is trained: ``cpu``, ``cuda`` or ``auto``.
    """
    started = time.process_time()
    base = _initial_model(init)
    settings = _inherit_settings(settings or Settings(), base) if base else settings or Settings()
    trees = settings.machine != "tagger"
    material = read_material(
        treebank, dev, vectors, unlabelled, encoding, trees=trees, fine_tuning=bool(base)
    )
    uses_encoder = encoder is not None or bool(material.prose_files)
    if uses_encoder:
        _check_second_reader(settings, encoder, base)
    resolved = resolve(
        settings, material.n_words, fine_tuning=bool(base), has_prose=bool(material.prose_files)
    )
    layout = lay_out(resolved, material.sentences, base.layout if base else None)
    job = _Job(material, resolved, layout, base, checkpoint, resume, device, show_progress)

    segmenter = job.learn_segmenter(abbreviations)
    teaching = job.train_second_reader(encoder, segmenter) if uses_encoder else None
    model = job.train_first_reader(segmenter, teaching)
    model, scores = _fit_to_dev(model, material.dev, teaching)
    if teaching:
        job.remove_second_checkpoint()

    trained_on = {**material.summary, "cpu_seconds": round(time.process_time() - started, 1)}
    if teaching and teaching.labelled:
        trained_on["labelled_words"] = sum(len(sentence.words) for sentence in teaching.labelled)
    if base:
        trained_on["init"] = base.description.trained_on
    return Parser(replace(model, description=Description(asdict(resolved), trained_on, scores)))


@dataclass(frozen=True)
class _Job:
    """The stages of one call of `train`. torch takes seconds to import, so each imports what it needs."""

    material: Material
    settings: ResolvedSettings
    layout: Layout
    base: Model | None
    checkpoint: StrPath | None
    resume: bool
    device: str
    show_progress: bool

    @property
    def _second_checkpoint(self) -> Path | None:
        return None if self.checkpoint is None else Path(f"{os.fspath(self.checkpoint)}.second")

    def learn_segmenter(self, abbreviations: Sequence[str]) -> Segmenter:
        material = self.material
        base = self.base.segmenter if self.base else None
        dev = material.dev or material.sentences
        return learn_segmenter(
            material.sentences, dev, self.settings.seed, base, material.paragraphs, abbreviations
        )

    def train_second_reader(self, encoder: StrPath | None, segmenter: Segmenter) -> "Teaching":
        from backtrack_parser.training.second_stage import SecondStage

        if not self.resume:
            # This refuses an unfinished run of the first reader now, and not once the second is trained.
            Checkpoint(self.checkpoint, PACKAGE, {})
        material = self.material
        settings = self.settings
        base = self.base.second_reader if self.base else None
        stage = SecondStage(encoder, base, self.layout.inventory, self.device, self.show_progress)
        prose = sample_prose(
            material.prose_files,
            material.encoding,
            segmenter,
            settings.labelled_words,
            material.dev,
            settings.seed,
        )
        return stage.run(
            material.sentences, material.dev, prose, settings, self._second_checkpoint, self.resume
        )

    def remove_second_checkpoint(self) -> None:
        if self._second_checkpoint:
            self._second_checkpoint.unlink(missing_ok=True)

    def train_first_reader(self, segmenter: Segmenter, teaching: "Teaching | None") -> Model:
        """Return the whole model, which still has the initial one's calibration, if any."""
        from backtrack_parser.training.distributed import RankLearner
        from backtrack_parser.training.epochs import Run
        from backtrack_parser.training.learner import Learner

        material = self.material
        base = self.base
        vectors = material.vectors
        if teaching and not (vectors or base):
            vectors = teaching.vectors
        prose = teaching.labelled if teaching else []
        corpus = encode_corpus(
            material.sentences, self.layout, prose + plain_sentences(prose, self.settings.seed)
        )
        learner_type = RankLearner if ranks.count() > 1 else Learner
        learner = learner_type(corpus, self.layout, self.settings, base, vectors, self.device)
        run = Run(learner, material.dev, base, vectors, self.checkpoint, self.resume)

        rest = replace(
            base or run.latest_model(), segmenter=segmenter, description=Description(asdict(self.settings))
        )
        morphology = learn_morphology(
            material.sentences, material.dev, self.settings.seed, rest.morphology, self.layout.rules.parsing
        )
        rest = replace(
            rest, morphology=morphology, second_reader=teaching.reader if teaching else rest.second_reader
        )

        def whole(first: Model) -> Model:
            return replace(rest, layout=first.layout, encoder=first.encoder, weights=first.weights)

        with keeping_last_good(lambda: Parser(whole(run.latest_model()))):
            return whole(run.fit(self.show_progress))


def _check_second_reader(settings: Settings, encoder: StrPath | None, base: Model | None) -> None:
    if encoder is None and not (base and base.second_reader):
        raise InputError("only a second reader can label prose: add --encoder")
    if settings.machine != "tagparser":
        raise InputError(f"a second reader needs the machine tagparser, not {settings.machine}")
    refuse_ranks("a second reader")
    check_extra()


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
