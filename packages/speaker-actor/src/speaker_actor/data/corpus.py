"""Instructions paired with the paths that they describe."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from rl_core import InputError
from speaker_actor.data.vocabulary import split_sentences
from speaker_actor.worlds.grid import UNKNOWN_HEADING, Pose, World

MAX_POSES = 1000


@dataclass(frozen=True)
class Example:
    """One sentence.

    Attributes:
        path: Poses, the start included. The first may have the heading −1, for unknown.
        paragraph: Sentences that share this name follow one another, in the corpus's order.
        followed: Whether any person who tried its paragraph reached the goal, where that is known.
    """

    text: str
    world: World
    path: Sequence[Pose]
    paragraph: str
    followed: bool | None = None

    def ends_at(self, pose: Pose) -> bool:
        """Say whether a pose has the path's last place, and its heading if that is known."""
        goal = self.path[-1]
        return pose[:2] == tuple(goal[:2]) and goal[2] in (pose[2], UNKNOWN_HEADING)


def checked_example(
    text: str, world: World, path: Sequence[Pose], paragraph: str, followed: bool | None = None
) -> Example:
    """Return an example whose text has words, and not too many, and whose path can be walked."""
    split_sentences(text)
    if len(path) > MAX_POSES:
        raise InputError(f"a path may have {MAX_POSES:,} poses at most, not {len(path):,}")
    world.trace(path)
    return Example(" ".join(text.split()), world, path, paragraph, followed)


@dataclass(frozen=True)
class Corpus:
    examples: Sequence[Example]

    @property
    def maps(self) -> list[str]:
        return sorted({example.world.name for example in self.examples})

    @property
    def worlds(self) -> list[World]:
        return list(dict.fromkeys(example.world for example in self.examples))

    def followed(self) -> "Corpus":
        """Return the paragraphs that someone is known to have followed to their goal."""
        if not (examples := [example for example in self.examples if example.followed]):
            raise InputError(
                "no paragraph is known to have been followed; SAIL's results are in the folder navi"
            )
        return Corpus(examples)

    def with_relative_starts(self) -> "Corpus":
        """Make each unknown heading one right turn short of the next (Mei et al.), which leaks it."""

        def relative(example: Example) -> Example:
            (x, y, degrees), *rest = example.path
            if degrees != UNKNOWN_HEADING or not rest:
                return example
            return replace(example, path=[(x, y, (rest[0][2] - 90) % 360), *rest])

        return Corpus(list(map(relative, self.examples)))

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
