"""Generated towns: crooked grids of streets, with lights and landmarks of made-up names."""

import math
import random
from itertools import pairwise

import numpy as np

from speaker_actor.worlds.generator import made_up_word, seeded_generator
from speaker_actor.worlds.landmarks import EVERYDAY_NAMES, Landmark
from speaker_actor.worlds.street_graph import METRES_PER_DEGREE
from speaker_actor.worlds.streets import Streets

_KINDS = (
    *EVERYDAY_NAMES,
    "bank",
    "bakery",
    "bar",
    "hotel",
    "library",
    "museum",
    "playground",
    "pub",
    "school",
)
_COMMON_KINDS = ("restaurant", "cafe", "bank", "bus stop", "park", "bicycle rental", "place of worship")
_STREET_WORDS = ("Street", "Road", "Avenue", "Lane")
# The shares of blocks' sides that are missing, and that bend; and of blocks that a street cuts across.
_MISSING_SHARE = 0.14
_BENT_SHARE = 0.15
_DIAGONAL_SHARE = 0.04
_DEAD_END_SHARE = 0.06


def random_town(seed: int = 0, size: int = 7) -> Streets:
    """Return a town of ``size`` × ``size`` junctions near latitude 0, longitude 0. Its nodes count from 0."""
    return _Town(seeded_generator(seed), size).streets(f"town-{seed}")


class _Town:
    """Places are complex numbers here: metres east, and metres north times i."""

    def __init__(self, generator: random.Random, size: int) -> None:
        self.generator = generator
        self.places: list[complex] = []
        self.links: list[tuple[int, int]] = []
        self.street_names: list[str] = []
        self.landmarks: list[tuple[complex, str, tuple[str, ...]]] = []
        self.metres_between_landmarks = generator.choice([15, 25, 40, 80, 200])
        self.chains = [self._name() for _ in range(6)]
        self._lay_out(size)

    def _lay_out(self, size: int) -> None:
        generator = self.generator
        columns = self._block_edges(size, generator.choice([90, 140, 270]))
        rows = self._block_edges(size, generator.choice([70, 90, 130]))
        crookedness = generator.choice([1, 2, 5, 12])
        self.places = [complex(x, y) + self._noise(crookedness) for y in rows for x in columns]
        has_names = generator.random() < 0.6
        names = [
            self._street_name() if has_names and generator.random() < 0.85 else "" for _ in range(2 * size)
        ]
        for node in range(size * size):
            row, column = divmod(node, size)
            if column + 1 < size and generator.random() > _MISSING_SHARE:
                self._add_street(node, node + 1, names[row])
            if row + 1 < size and generator.random() > _MISSING_SHARE:
                self._add_street(node, node + size, names[size + column])
            if max(row, column) + 1 < size and generator.random() < _DIAGONAL_SHARE:
                self._add_street(node, node + size + 1, "")
        lit_share = generator.choice([0, 0.3, 0.7, 0.9, 0.9])
        for junction in self.places[: size * size]:
            if generator.random() < lit_share:
                self.landmarks.append((junction + self._noise(2), "", ("traffic signals",)))

    def _block_edges(self, size: int, longest: float) -> list[float]:
        """Return where the parallel streets lie. A few are the two halves of one divided road."""
        draw = self.generator
        gaps = [
            draw.uniform(12, 20) if draw.random() < 0.07 else draw.uniform(50, longest) for _ in range(size)
        ]
        return np.cumsum(gaps).tolist()

    def _noise(self, metres: float) -> complex:
        return complex(self.generator.gauss(0, metres), self.generator.gauss(0, metres))

    def _add_street(self, first: int, last: int, name: str) -> None:
        """Join two junctions through some nodes, unevenly spaced, and put landmarks along the way."""
        generator = self.generator
        start = self.places[first]
        span = self.places[last] - start
        bulge = generator.uniform(-0.2, 0.2) if generator.random() < _BENT_SHARE else 0

        def at(share: float) -> complex:
            return start + span * complex(share, bulge * math.sin(math.pi * share))

        n_links = max(1, round(abs(span) / generator.choice([6, 9, 10, 10, 10, 10, 11, 14])))
        inner = [at((step + generator.uniform(-0.2, 0.2)) / n_links) for step in range(1, n_links)]
        nodes = [first, *range(len(self.places), len(self.places) + len(inner)), last]
        self.places += [place + self._noise(0.5) for place in inner]
        self.links += pairwise(nodes)
        self.street_names += [name] * n_links
        sideways = 1j * span / abs(span)
        if n_links > 5 and generator.random() < _DEAD_END_SHARE:
            self.places.append(at(0.5) + sideways * generator.choice([-35, 35]))
            self.links.append((nodes[n_links // 2], len(self.places) - 1))
            self.street_names.append("")
        for _ in range(int(abs(span) / self.metres_between_landmarks + generator.random())):
            setback = generator.choice([-1, 1]) * generator.uniform(7, 24)
            self._add_landmark(at(generator.uniform(0.04, 0.96)) + setback * sideways)

    def _add_landmark(self, place: complex) -> None:
        draw = self.generator.random
        kind = self.generator.choice(_COMMON_KINDS if draw() < 0.5 else _KINDS)
        name = self.generator.choice(self.chains) if draw() < 0.1 else self._name()
        self.landmarks.append((place, name if draw() < 0.7 else "", (kind,)))

    def _name(self) -> str:
        return " ".join(made_up_word(self.generator).title() for _ in range(self.generator.randint(1, 2)))

    def _street_name(self) -> str:
        return f"{made_up_word(self.generator).title()} {self.generator.choice(_STREET_WORDS)}"

    def streets(self, name: str) -> Streets:
        angle = self.generator.uniform(0, 2 * math.pi)
        to_degrees = complex(math.cos(angle), math.sin(angle)) / METRES_PER_DEGREE
        nodes = np.array(self.places) * to_degrees
        landmarks = [
            Landmark((place * to_degrees).imag, (place * to_degrees).real, own_name, kinds)
            for place, own_name, kinds in self.landmarks
        ]
        coordinates = np.column_stack([nodes.imag, nodes.real])
        return Streets(name, range(len(nodes)), coordinates, self.links, landmarks, self.street_names)
