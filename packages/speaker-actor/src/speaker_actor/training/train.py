"""Training actors, speakers, and the two together."""

from typing import Any, cast

from rl_core import InputError
from rl_core.nn.devices import choose_device, placed_on
from rl_core.nn.weights import seeded
from rl_core.runtime.errors import StrPath, keeping_last_good
from rl_core.runtime.progress import progress_bar
from rl_core.runtime.settings import check_seed
from rl_core.runtime.training import refuse_ranks
from speaker_actor.data.corpus import Corpus
from speaker_actor.loading import load
from speaker_actor.migration import settings_of_old_run
from speaker_actor.model import PACKAGE, Actor, Model, Speaker
from speaker_actor.settings import Kind
from speaker_actor.training.initial_model import Synonyms, choose_settings, prepare
from speaker_actor.training.resuming import open_checkpoint, seed_gpu_for_round, state_of
from speaker_actor.training.trainer import Trainer


def train_actor(corpus: Corpus, **options: Any) -> Actor:
    """Train a model that follows. The keywords are those of ``train``."""
    return cast(Actor, train("actor", corpus, **options))


def train_speaker(corpus: Corpus, **options: Any) -> Speaker:
    """Train a model that describes. The keywords are those of ``train``."""
    return cast(Speaker, train("speaker", corpus, **options))


def train_joint(corpus: Corpus, **options: Any) -> Speaker:
    """Train a speaker, then reward it for being followed. With ``init``, the first part is skipped."""
    return cast(Speaker, train("joint", corpus, **options))


def train(
    kind: Kind,
    corpus: Corpus,
    *,
    seed: int = 0,
    init: Model | StrPath | None = None,
    synonyms: Synonyms | None = None,
    checkpoint: StrPath | None = None,
    resume: bool = False,
    device: str = "cpu",
    show_progress: bool = True,
    **changes: Any,
) -> Model:
    """Train an ``actor``, a ``speaker`` or a ``joint`` speaker on every sentence of ``corpus``.

    Args:
        init: A model to fine-tune. It gains the corpus's words and things.
        synonyms: For a thing, such as ``sofa`` or ``floor:blue``, words that name it.
        checkpoint: A file that keeps the run as it goes. Delete it once the model is saved.
        resume: Go on from ``checkpoint``, if it exists.
        device: Where to train: ``cpu``, ``cuda`` or ``auto``. The model that is returned is on the CPU.
        changes: Fields of ``Settings``.
    """
    check_seed(seed)
    refuse_ranks(PACKAGE)
    if not corpus.examples:
        raise InputError("there is no sentence to train on")
    if init is not None and not isinstance(init, Model):
        init = load(init)
    if resume:
        changes |= settings_of_old_run(checkpoint, PACKAGE)
    settings = choose_settings(kind, corpus, init, changes)
    torch_device = choose_device(device)

    with seeded(seed, torch_device):
        model, dataset = prepare(kind, corpus, settings, seed, init, synonyms or {})
        with (
            placed_on(torch_device, model.networks),
            keeping_last_good(lambda: model),
            progress_bar(kind, 1.0, show=show_progress) as show,
        ):
            trainer = Trainer(model, dataset, seed)
            rounds = trainer.rounds(pretrained=init if kind == "joint" else None)
            run = open_checkpoint(checkpoint, resume, kind, trainer)
            for number in run.count(len(rounds), state_of(trainer)):
                seed_gpu_for_round(torch_device, seed, number)
                loss = rounds[number]()
                show((number + 1) / len(rounds), loss=loss)

    # A file holds half precision. Rounding now makes the model answer alike before and after it is saved.
    for weights in model.networks.state_dict().values():
        weights.copy_(weights.half())
    return model
