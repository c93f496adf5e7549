"""The encoder in which a word's vector comes from a pretrained transformer, which is never changed."""

import math
import threading
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import transformers
from torch.nn import functional

from backtrack_parser.arrays import Floats, Indices
from backtrack_parser.encoders import int8
from backtrack_parser.encoders.protocol import Encoding
from rl_core.nn.devices import CPU
from rl_core.runtime.checkpoint import fingerprint
from rl_core.runtime.errors import InputError

# A transformer's middle layers know the most about syntax, so its last third is not run.
_SHARE_OF_LAYERS = 2 / 3
_MAX_WINDOW_PIECES = 254
_EXAMPLE_PIECES = 64
_MAX_MONOLINGUAL_PIECES = 100_000
_MAX_WORD_PIECES = 16
_MAX_WORD_CHARACTERS = 100
# On a CPU, a batch of this many pieces stays in the cache.
_BATCH_PIECES = {"cpu": 512, "cuda": 16_384}
# Beside its vector, a word has two flags, since some transformers ignore case.
_N_CASE_FLAGS = 2


class _Window(NamedTuple):
    """Consecutive words of one sentence, which the transformer reads together.

    Attributes:
        first_word: The index of the first of them among all the words.
        pieces: The tokenizer's numbers for them, end to end.
        sizes: How many pieces each word has.
    """

    first_word: int
    pieces: list[int]
    sizes: list[int]


class TransformerEncoder:
    """An `Encoder` that reads the context. A word's vector is a mean over its pieces and over layers.

    Args:
        folder: Holds a model in the format of the transformers library.
    """

    def __init__(self, folder: Path, device: torch.device = CPU) -> None:
        self._tokenizer, self._model = _load(folder)
        self._device = device
        self._tokenizing = threading.Lock()
        # The first vectors of the vocabulary are enough to tell one encoder from another.
        self.checksum = fingerprint(self._model.get_input_embeddings().weight[:1_000].detach().numpy())
        self._model.to(device)
        config = self._model.config
        self.width: int = config.hidden_size + _N_CASE_FLAGS
        # Some models keep positions for padding, beside those of the two marks around a sentence.
        self._window_pieces = min(_MAX_WINDOW_PIECES, config.max_position_embeddings - 4)
        if device == CPU and int8.is_fast():
            # The same units are large whatever the text, so pieces from all over the vocabulary show them.
            n_pieces = min(_EXAMPLE_PIECES, self._window_pieces)
            example = torch.linspace(0, len(self._tokenizer) // 2, n_pieces).long()
            example[0] = self._tokenizer.cls_token_id
            example[-1] = self._tokenizer.sep_token_id
            int8.convert_linear_layers(self._model, example[None])

    @torch.inference_mode()
    def encode(self, sentences: Sequence[Sequence[str]]) -> Encoding:
        """Return a vector for each word."""
        words = [word for sentence in sentences for word in sentence]
        vectors = np.empty((len(words), self.width), np.float32)
        vectors[:, -2] = [word[:1].isupper() for word in words]
        vectors[:, -1] = [word.isupper() for word in words]
        windows = sorted(self._windows(sentences, self._pieces_of(words)), key=lambda one: len(one.pieces))
        for batch in _batches(windows, _BATCH_PIECES[self._device.type]):
            rows, batch_vectors = self._encode_windows(batch)
            vectors[rows, :-_N_CASE_FLAGS] = batch_vectors
        return Encoding(vectors, np.arange(len(words), dtype=np.int32))

    @torch.inference_mode()
    def embed(self, words: Sequence[str]) -> Floats:
        """Return a vector for each word alone: the mean of its pieces' embeddings."""
        pieces = self._pieces_of(words)
        numbers = torch.tensor([piece for word in words for piece in pieces[word]], device=self._device)
        sizes = torch.tensor([len(pieces[word]) for word in words], device=self._device)
        embeddings = self._model.get_input_embeddings().weight
        return functional.embedding_bag(numbers, embeddings, sizes.cumsum(0) - sizes).cpu().numpy()

    def whole_words(self) -> list[str]:
        """Return the words that have a piece to themselves, unless they are of many languages."""
        if len(self._tokenizer) > _MAX_MONOLINGUAL_PIECES:
            return []
        texts = self._tokenizer.batch_decode([[number] for number in range(len(self._tokenizer))])
        words = [text.strip() for text in texts if text.strip().isalpha()]
        pieces = self._pieces_of(words)
        return [word for word in words if len(pieces[word]) == 1]

    def _pieces_of(self, words: Sequence[str]) -> dict[str, list[int]]:
        forms = list(dict.fromkeys(words))
        if not forms:
            return {}
        # A space marks the start of a word for some tokenizers, and the others ignore it.
        spaced = [" " + _plain(form) for form in forms]
        with self._tokenizing:
            pieces = self._tokenizer(spaced, add_special_tokens=False, split_special_tokens=True)["input_ids"]
        unknown = [self._tokenizer.unk_token_id]
        return {form: own[:_MAX_WORD_PIECES] or unknown for form, own in zip(forms, pieces, strict=True)}

    def _windows(self, sentences: Sequence[Sequence[str]], pieces: dict[str, list[int]]) -> Iterator[_Window]:
        """Yield each sentence, cut where it is longer than the transformer can read."""
        n_words = 0
        for sentence in sentences:
            window = _Window(n_words, [], [])
            for word in sentence:
                if window.pieces and len(window.pieces) + len(pieces[word]) > self._window_pieces:
                    yield window
                    window = _Window(n_words, [], [])
                window.pieces.extend(pieces[word])
                window.sizes.append(len(pieces[word]))
                n_words += 1
            if window.pieces:
                yield window

    def _encode_windows(self, windows: list[_Window]) -> tuple[Indices, Floats]:
        """Return the indices of these windows' words, and their vectors."""
        tokenizer = self._tokenizer
        length = 2 + max(len(window.pieces) for window in windows)
        pieces = np.full((len(windows), length), tokenizer.pad_token_id)
        is_piece = np.zeros(pieces.shape, np.bool_)
        is_word_piece = np.zeros(pieces.shape, np.bool_)
        for row, window in enumerate(windows):
            end = len(window.pieces) + 2
            pieces[row, :end] = [tokenizer.cls_token_id, *window.pieces, tokenizer.sep_token_id]
            is_piece[row, :end] = True
            is_word_piece[row, 1 : end - 1] = True

        def on_device(array: np.ndarray) -> torch.Tensor:
            return torch.as_tensor(array, device=self._device)

        output = self._model(on_device(pieces), on_device(is_piece).long(), output_hidden_states=True)
        layers = output.hidden_states[1:]
        states = torch.stack(layers[len(layers) // 2 :]).mean(0)[on_device(is_word_piece)]
        sizes = on_device(np.concatenate([window.sizes for window in windows]))
        vectors = torch.segment_reduce(states, "mean", lengths=sizes)
        rows = [np.arange(len(window.sizes)) + window.first_word for window in windows]
        return np.concatenate(rows), functional.layer_norm(vectors, vectors.shape[1:]).cpu().numpy()


def _plain(form: str) -> str:
    text = form[:_MAX_WORD_CHARACTERS].encode(errors="replace").decode()
    return unicodedata.normalize("NFC", text)


def _batches(windows: list[_Window], n_pieces: int) -> Iterator[list[_Window]]:
    """Group windows that are sorted by length, so that little of a batch is padding."""
    batch: list[_Window] = []
    for window in windows:
        if batch and (len(batch) + 1) * (len(window.pieces) + 2) > n_pieces:
            yield batch
            batch = []
        batch.append(window)
    if batch:
        yield batch


def _load(folder: Path) -> tuple[transformers.PreTrainedTokenizerBase, transformers.PreTrainedModel]:
    """Load the tokenizer and the layers that are used, from safetensors and with no code of the model's."""
    # The library would list the layers that are left out on purpose.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    safely = {"local_files_only": True, "trust_remote_code": False}
    try:
        config = transformers.AutoConfig.from_pretrained(folder, **safely)
        config.num_hidden_layers = math.ceil(_SHARE_OF_LAYERS * config.num_hidden_layers)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **safely)
        model = transformers.AutoModel.from_pretrained(
            folder, config=config, use_safetensors=True, dtype=torch.float32, **safely
        )
    except (OSError, ValueError, AttributeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"is not an encoder with its weights in safetensors: {cause}", folder) from error
    marks = (tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.pad_token_id, tokenizer.unk_token_id)
    if None in marks or config.is_encoder_decoder:
        raise InputError(f"holds a {config.model_type} model, which is not an encoder like BERT", folder)
    return tokenizer, model.eval()
