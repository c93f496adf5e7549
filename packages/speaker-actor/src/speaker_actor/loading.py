"""Opening a saved model, or the one that ships with the package."""

from typing import Any

import numpy as np

from rl_core.nn.logistic import sigmoid
from rl_core.nn.weights import SizedLike, load_weights, seeded
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.model_file import ModelFile, find_model, open_model
from rl_core.runtime.settings import check_number
from speaker_actor.data.vocabulary import Vocabulary
from speaker_actor.model import PACKAGE, Actor, Model, Speaker
from speaker_actor.nn.grounding import LONGEST_COUNT
from speaker_actor.settings import Settings


def load(path: StrPath) -> Model:
    """Open a model file, or ``"sail"``."""
    with (
        open_model(find_model(path, PACKAGE), PACKAGE, "actor", "speaker", migrate=_upgrade) as file,
        seeded(0),
    ):
        stored = file.metadata
        words, things = stored["words"], stored["things"]
        if not all(isinstance(name, str) for name in (*words, *things)):
            raise ValueError("a word or a thing is not text")
        links = file.array("links", np.float32, (len(words) + 1, len(things)), (0, 2))
        trained_on = {**stored["trained_on"], "maps": list(map(str, stored["trained_on"]["maps"]))}
        settings, kind = (
            Settings(**stored["settings"]).resolved(file.kind),
            {"actor": Actor, "speaker": Speaker}[file.kind],
        )
        check_number("tuned", stored["tuned"], 0, settings.speakers, whole=True)
        with SizedLike(file):
            model = kind(Vocabulary(list(words)), list(things), links, settings, trained_on, stored["tuned"])
        file.arrays.update(
            {name: a.astype(np.float32) for name, a in file.arrays.items() if a.dtype == np.float16}
        )
        load_weights(model.networks, file)
    return model


def _upgrade(file: ModelFile) -> None:
    """Format 1 held one greedy actor, which did not count steps, and had the lexicon as logits."""
    if file.format_version > 1:
        return
    arrays: dict[str, Any] = {f"actors.0.{name}": array for name, array in file.arrays.items()}
    arrays["links"] = sigmoid(arrays.pop("actors.0.lexicon.weight"))
    arrays["actors.0.counter.weight"] = np.zeros(
        (LONGEST_COUNT + 1, arrays["actors.0.embedding.weight"].shape[1]), np.float32
    )
    file.arrays.clear()
    file.arrays.update(arrays)
    file.metadata["settings"] |= {"actors": 1, "speakers": 0, "beam": 1}
    file.metadata["tuned"] = 0
