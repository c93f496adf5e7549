"""Drawing words from patterns.

In a pattern, ``{a|b}`` is a choice, ``[a]`` may be left out, and ``<name>`` is a value or another list of
patterns. Earlier choices are likelier. Two signs at the start keep a pattern out of training: with
``?`` it is for choosing settings on, and with ``*`` for the final test. Training never draws what such a
pattern could say, even from another pattern.
"""

import random
import re
import tomllib
from collections.abc import Container, Iterator
from functools import cache
from importlib import resources
from itertools import accumulate
from typing import Literal, NamedTuple, TypeAlias

_TOKEN = re.compile(r"<\w+>|[][{}|]|[^][{}|<]+")
_VALUE = re.compile(r"<(\w+)>")
_SPACES = re.compile(r" +(?=[ ,])")
_OPTIONAL_SHARE = 0.35

Split = Literal["training", "validation", "test"]
_SPLIT_OF_SIGN: dict[str, Split] = {"?": "validation", "*": "test"}


class _Choice(NamedTuple):
    options: list["_Pattern"]
    cumulative_weights: list[float]


_Pattern: TypeAlias = list[str | _Choice]


def _choice(options: list[_Pattern]) -> _Choice:
    return _Choice(options, list(accumulate(rank**-0.7 for rank in range(1, len(options) + 1))))


def _parse(tokens: Iterator[str]) -> _Choice:
    """Return the alternatives up to the next closing bracket."""
    options: list[_Pattern] = [[]]
    for token in tokens:
        if token in "]}":
            break
        if token == "|":
            options.append([])
        elif token == "{":
            options[-1].append(_parse(tokens))
        elif token == "[":
            options[-1].append(_Choice([[_parse(tokens)], []], [_OPTIONAL_SHARE, 1]))
        else:
            options[-1].append(token)
    return _choice(options)


@cache
def _patterns(file: str, split: Split) -> dict[str, _Choice]:
    """Return a split's patterns. A list that has none of them gives those for training."""
    lists: dict[str, list[str]] = {}
    for name in ("common", file):
        lists |= tomllib.loads(resources.files(__package__).joinpath(f"{name}.toml").read_text("utf-8"))
    choices = {}
    for name, patterns in lists.items():
        held_out = [pattern[1:] for pattern in patterns if _SPLIT_OF_SIGN.get(pattern[:1]) == split]
        chosen = held_out or [pattern for pattern in patterns if pattern[:1] not in _SPLIT_OF_SIGN]
        choices[name] = _choice([[_parse(iter(_TOKEN.findall(pattern)))] for pattern in chosen])
    return choices


@cache
def _held_out(file: str, name: str, values: frozenset[str]) -> re.Pattern[str]:
    """Return what a list's held-out patterns can say, without spaces, and with its values as ``<name>``."""
    lists = _patterns(file, "training")

    def expression(part: str | _Choice) -> str:
        if isinstance(part, _Choice):
            return f"(?:{'|'.join(''.join(map(expression, option)) for option in part.options)})"
        if part.startswith("<") and part[1:-1] not in values:
            return expression(lists[part[1:-1]])
        return re.escape(part.replace(" ", ""))

    choices = [_patterns(file, split)[name] for split in _SPLIT_OF_SIGN.values()]
    return re.compile("|".join(expression(choice) for choice in choices if choice != lists[name]))


class Wording:
    """Draws from the patterns of one file in this folder."""

    def __init__(self, file: str, generator: random.Random, split: Split = "training") -> None:
        self._file = file
        self._is_training = split == "training"
        self._patterns = _patterns(file, split)
        self._generator = generator

    def __call__(self, name: str, /, **values: str) -> str:
        held_out = _held_out(self._file, name, frozenset(values))
        template = self._draw(self._patterns[name], values)
        while self._is_training and template and held_out.fullmatch(template.replace(" ", "")):
            template = self._draw(self._patterns[name], values)
        return _SPACES.sub("", _VALUE.sub(lambda match: values[match[1]], template)).strip()

    def _draw(self, choice: _Choice, values: Container[str]) -> str:
        """Return words in which the values still stand as ``<name>``."""
        [pattern] = self._generator.choices(choice.options, cum_weights=choice.cumulative_weights)
        words = []
        for part in pattern:
            if isinstance(part, _Choice):
                words.append(self._draw(part, values))
            elif part.startswith("<") and part[1:-1] not in values:
                words.append(self._draw(self._patterns[part[1:-1]], values))
            else:
                words.append(part)
        return "".join(words)
