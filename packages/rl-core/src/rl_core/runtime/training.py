"""What every ``train`` command does around its training."""

import glob
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rl_core import ranks
from rl_core.runtime.errors import Diverged, InputError, StrPath
from rl_core.runtime.output import check_output


def train_to(out: Path, inputs: list[StrPath | None], train: Callable[[Path], Any]) -> Any:
    """Save the model that ``train(checkpoint)`` returns, and return it. Other ranks than 0 get ``None``."""
    checkpoint, last_good = Path(f"{out}.checkpoint"), Path(f"{out}.last-good")
    for path in (out, checkpoint):
        check_output(path, *inputs)
    with ranks.joined():
        try:
            model = train(checkpoint)
        except Diverged as error:
            if error.model is None or ranks.number():
                raise
            error.model.save(last_good)
            raise InputError(f"{error}. The model from before that is in {last_good}") from error
        if ranks.number():
            return None
        model.save(out)
    checkpoint.unlink(missing_ok=True)
    # A process that is killed while it writes leaves these.
    for partial in out.parent.glob(f".{glob.escape(checkpoint.name)}.{'[0-9a-f]' * 8}.tmp"):
        partial.unlink(missing_ok=True)
    return model
