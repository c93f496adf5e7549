"""What every ``train`` command does around its training."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol, TypeVar

from rl_core import ranks
from rl_core.runtime.errors import Diverged, InputError, StrPath
from rl_core.runtime.files.claims import Names, claiming
from rl_core.runtime.files.output import remove_partial_files


class Saveable(Protocol):
    def save(self, path: StrPath) -> None: ...


Model = TypeVar("Model", bound=Saveable)


def refuse_ranks(what: str) -> None:
    """Stop a kind of training that each rank would only repeat."""
    if ranks.count() > 1:
        raise InputError(f"{what} does not train across ranks; run it without torchrun")


def train_to(out: Path, inputs: Names, train: Callable[[Path], Model]) -> Model | None:
    """Save the model that ``train(checkpoint)`` returns, and return it. Other ranks than 0 get ``None``."""
    checkpoint = Path(f"{out}.checkpoint")
    last_good = Path(f"{out}.last-good")
    with claiming(reads=inputs, writes=[out, checkpoint, last_good]), ranks.joined():
        try:
            model = train(checkpoint)
        except Diverged as error:
            if error.model is None or ranks.number() > 0:
                raise
            error.model.save(last_good)
            raise InputError(f"{error}. The model from before that is in {last_good}") from error
        if ranks.number() > 0:
            return None
        model.save(out)
        checkpoint.unlink(missing_ok=True)
        remove_partial_files(checkpoint)
        remove_partial_files(out)
    return model
