"""Drawing words from patterns.

In a pattern, ``{a|b}`` is a choice, ``[a]`` may be left out, and ``<name>`` is a value or another list of
patterns. Earlier choices are likelier. A pattern that starts with ``*`` is kept out of training, to test on.
"""

import random
import re
import tomllib
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import resources
from itertools import accumulate
from typing import NamedTuple, TypeAlias

_TOKEN = re.compile(r"<\w+>|[][{}|]|[^][{}|<]+")
_SPACES = re.compile(r" +(?=[ ,])")
_OPTIONAL_SHARE = 0.35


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
def _patterns(file: str, held_out: bool) -> dict[str, _Choice]:
    """Return the patterns for training or, for each list that has any, only those that are held out."""
    lists: dict[str, list[str]] = {}
    for name in ("common", file):
        lists |= tomllib.loads(resources.files(__package__).joinpath(f"{name}.toml").read_text("utf-8"))
    choices = {}
    for name, patterns in lists.items():
        starred = [pattern[1:] for pattern in patterns if pattern.startswith("*")]
        others = [pattern for pattern in patterns if not pattern.startswith("*")]
        chosen = starred if held_out and starred else others
        choices[name] = _choice([[_parse(iter(_TOKEN.findall(pattern)))] for pattern in chosen])
    return choices


class Wording:
    """Draws from the patterns of one file in this folder."""

    def __init__(self, file: str, generator: random.Random, held_out: bool = False) -> None:
        self._patterns = _patterns(file, held_out)
        self._generator = generator

    def __call__(self, name: str, /, **values: str) -> str:
        return _SPACES.sub("", self._draw(self._patterns[name], values)).strip()

    def _draw(self, choice: _Choice, values: Mapping[str, str]) -> str:
        [pattern] = self._generator.choices(choice.options, cum_weights=choice.cumulative_weights)
        words = []
        for part in pattern:
            if isinstance(part, _Choice):
                words.append(self._draw(part, values))
            elif part.startswith("<"):
                name = part[1:-1]
                words.append(values[name] if name in values else self._draw(self._patterns[name], values))
            else:
                words.append(part)
        return "".join(words)
