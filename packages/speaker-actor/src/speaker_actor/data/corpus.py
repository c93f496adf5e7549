"""Instructions paired with the paths that they describe."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from rl_core import InputError
from speaker_actor.data.vocabulary import split_sentences
from speaker_actor.worlds.features import Layout
from speaker_actor.worlds.protocol import Navigable
from speaker_actor.worlds.routes import Pose

MAX_POSES = 1000


@dataclass(frozen=True)
class Example:
    """A text of one sentence or more, and the path that it describes.

    Attributes:
        path: Poses, the start included. On a grid, the first may have the heading −1, for unknown.
        paragraph: Sentences that share this name follow one another, in the corpus's order.
        followed: Whether any person who tried its paragraph reached the goal, where that is known.
    """

    text: str
    world: Navigable
    path: Sequence[Pose]
    paragraph: str
    followed: bool | None = None

    def ends_at(self, pose: Pose) -> bool:
        """Say whether a route that ends at this pose has followed the text, by the world's own rule."""
        return self.world.arrives(pose, self.path[-1])


def checked_example(
    text: str, world: Navigable, path: Sequence[Pose], paragraph: str, followed: bool | None = None
) -> Example:
    """Return an example whose text has words, and not too many, and whose path can be walked."""
    split_sentences(text)
    if len(path) > MAX_POSES:
        raise InputError(f"a path may have {MAX_POSES:,} poses at most, not {len(path):,}")
    world.trace(path)
    return Example(" ".join(text.split()), world, path, paragraph, followed)


@dataclass(frozen=True)
class Corpus:
    """Sentences with their paths, in order."""

    examples: Sequence[Example]

    @property
    def maps(self) -> list[str]:
        return sorted({example.world.name for example in self.examples})

    @property
    def worlds(self) -> list[Navigable]:
        return list(dict.fromkeys(example.world for example in self.examples))

    @property
    def layout(self) -> Layout:
        """The layout of its worlds, which must all be of one kind."""
        first, *others = self.worlds
        if any(world.layout.name != first.layout.name for world in others):
            raise InputError("a corpus cannot mix grids with streets")
        return first.layout

    def followed(self) -> "Corpus":
        """Return the paragraphs that someone is known to have followed to their goal."""
        examples = [example for example in self.examples if example.followed]
        if not examples:
            raise InputError(
                "no paragraph is known to have been followed; SAIL's results are in the folder navi"
            )
        return Corpus(examples)

    def with_relative_starts(self) -> "Corpus":
        """Make each unknown heading one right turn short of the next (Mei et al.), which leaks it."""
        return Corpus([_with_relative_start(example) for example in self.examples])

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


def _with_relative_start(example: Example) -> Example:
    if len(example.world.possible_poses(example.path[0])) == 1 or len(example.path) == 1:
        return example
    x, y, _ = example.path[0]
    next_heading = example.path[1][2]
    start = (x, y, (next_heading - 90) % 360)
    return replace(example, path=[start, *example.path[1:]])
