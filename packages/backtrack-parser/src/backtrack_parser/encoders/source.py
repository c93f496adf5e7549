"""Where a pretrained encoder comes from: the Hugging Face hub, or a folder."""

import os
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from rl_core.runtime.errors import InputError, StrPath

# Weights in any other format, and code, are never fetched.
_FILES = [
    "config.json",
    "model*.safetensors",
    "model.safetensors.index.json",
    "tokenizer*.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "*.model",
]


@dataclass(frozen=True)
class EncoderSource:
    """An encoder's whereabouts.

    Attributes:
        name: Its name on the hub, or else its folder.
        revision: Its commit on the hub, or ``None`` for a folder.
        checksum: Tells it from any other encoder.
    """

    name: str
    revision: str | None
    checksum: int


def locate(name: StrPath) -> tuple[str, str | None]:
    """Return the name and the revision under which a folder, or the hub's latest version, is found again."""
    if Path(name).is_dir():
        return str(Path(name).resolve()), None
    return os.fspath(name), _download(os.fspath(name), "main").name


def fetch(name: str, revision: str | None) -> Path:
    """Return an encoder's folder. The hub's library downloads it once, with a progress bar."""
    check_extra()
    if revision is not None:
        return _cached(name, revision) or _download(name, revision)
    if not Path(name).is_dir():
        raise InputError("the encoder's folder is not here; say where it is with --encoder", name)
    return Path(name)


def check_extra() -> None:
    """Refuse to go on without the libraries that run an encoder."""
    if find_spec("transformers") is None:
        raise InputError("a second reading needs the extra 'encoder': install backtrack-parser[encoder]")


def _cached(name: str, revision: str) -> Path | None:
    from huggingface_hub import snapshot_download

    with suppress(OSError, ValueError):
        return Path(snapshot_download(name, revision=revision, allow_patterns=_FILES, local_files_only=True))
    return None


def _download(name: str, revision: str) -> Path:
    check_extra()
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=_FILES))
    except Exception as error:  # The library's errors, and those of its HTTP client, share no other base.
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"the encoder {name} is not a folder, and could not be fetched from the Hugging Face hub. Check "
            f"its name and the connection, or give a copy with --encoder FOLDER. The hub says: {reason}"
        ) from error
