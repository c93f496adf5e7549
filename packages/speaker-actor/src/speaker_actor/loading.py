"""Opening a saved model, or the one that ships with the package."""

import numpy as np

from rl_core.nn.weights import SizedLike, load_weights, seeded
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.model_file import ModelFile, find_model, open_model
from rl_core.runtime.settings import check_number
from speaker_actor.data.vocabulary import Vocabulary
from speaker_actor.migration import migrate
from speaker_actor.model import PACKAGE, Actor, Metadata, Model, Speaker


def load(path: StrPath) -> Model:
    """Open a model file, or an included one: ``"sail"`` or ``"town"``."""
    with open_model(find_model(path, PACKAGE), PACKAGE, "actor", "speaker") as file:
        migrate(file)
        model = _model_described_by(file)
        for name, array in file.arrays.items():
            if array.dtype == np.float16:
                file.arrays[name] = array.astype(np.float32)
        load_weights(model.networks, file)
    return model


def _model_described_by(file: ModelFile) -> Model:
    """Return a model with the file's words, things and settings, but not yet its weights."""
    metadata = file.checked(Metadata)
    model_type = Actor if file.kind == "actor" else Speaker
    settings = metadata.settings.resolved(model_type.kind, metadata.world)
    check_number("tuned", metadata.tuned, 0, settings.speakers, whole=True)
    vocabulary = Vocabulary(metadata.words)
    links = file.array("links", np.float32, (len(vocabulary), len(metadata.things)), within=(0, 2))
    # Building networks draws initial weights, which must not move the caller's random stream.
    with seeded(0), SizedLike(file):
        return model_type(
            vocabulary, metadata.things, links, settings, metadata.trained_on, metadata.tuned, metadata.world
        )
