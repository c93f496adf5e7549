"""Instructions paired with the paths that they describe."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rl_core import InputError
from speaker_actor.world import Pose, World


@dataclass(frozen=True)
class Example:
    """One sentence.

    Attributes:
        path: Poses, the start included. The first may have the heading −1, for unknown.
        paragraph: Sentences that share this name follow one another, in the corpus's order.
    """

    text: str
    world: World
    path: Sequence[Pose]
    paragraph: str


@dataclass(frozen=True)
class Corpus:
    examples: Sequence[Example]

    @property
    def maps(self) -> list[str]:
        return sorted({example.world.name for example in self.examples})

    def without(self, maps: Iterable[str]) -> "Corpus":
        """Return the sentences that are on none of these maps, named in any letter case."""
        names = {name.casefold() for name in maps}
        return Corpus([example for example in self.examples if example.world.name.casefold() not in names])

    def split(self, test_map: str) -> tuple["Corpus", "Corpus"]:
        """Return the sentences of the other maps, and those of ``test_map``."""
        others = self.without([test_map])
        if len(others.examples) == len(self.examples):
            raise InputError(
                f"no sentence is on a map named {test_map!r}; the maps are {', '.join(self.maps)}"
            )
        return others, self.without(others.maps)

    def paragraphs(self) -> list[list[Example]]:
        groups: dict[tuple[str, str], list[Example]] = {}
        for example in self.examples:
            groups.setdefault((example.world.name, example.paragraph), []).append(example)
        return list(groups.values())
