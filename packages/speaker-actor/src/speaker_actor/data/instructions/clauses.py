"""What the generators of both worlds share: clauses, numbers in words, and nonsense."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from speaker_actor.data.instructions.wording import Wording
from speaker_actor.worlds.generator import made_up_word
from speaker_actor.worlds.protocol import Navigable
from speaker_actor.worlds.routes import GIVE_UP, Action, Pose, Route

SIDES = {Action.LEFT: "left", Action.RIGHT: "right"}
_NUMBERS = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten eleven twelve"
).split()
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")
_SHORT_ORDINALS = ("1st", "2nd", "3rd", "4th", "5th", "6th")


class Instruction(NamedTuple):
    """A sentence and its route. If it cannot be carried out, the route leads to where that becomes clear.

    Attributes:
        ending: What the actor chooses after the route: ``STOP``, ``GIVE_UP`` or ``SEEK``.
        clauses: The same as several instructions, whose texts make up its own, if it can be cut so.
        is_reversed: Its two clauses are said in one order, and done in the other.
    """

    text: str
    world: Navigable
    route: Route
    ending: int = Action.STOP
    clauses: Sequence["Instruction"] = ()
    is_reversed: bool = False

    @property
    def gives_up(self) -> bool:
        return self.ending == GIVE_UP


class Clause(NamedTuple):
    """Part of a sentence, and its actions. It ``fails`` if it cannot be carried out after them."""

    text: str
    actions: Sequence[Action]
    fails: bool = False

    @property
    def ending(self) -> int:
        return GIVE_UP if self.fails else Action.STOP


class Writer:
    """Writes the clauses of one world."""

    def __init__(self, world: Navigable, say: Wording, generator: random.Random) -> None:
        self.world = world
        self.say = say
        self.generator = generator

    def chance(self, probability: float) -> bool:
        return self.generator.random() < probability

    def number(self, count: int) -> str:
        return str(count) if self.chance(0.35) else _NUMBERS[count]

    def ordinal(self, count: int) -> str:
        return (_SHORT_ORDINALS if self.chance(0.25) else _ORDINALS)[count - 1]

    def side(self) -> Action:
        return self.generator.choice(list(SIDES))

    def odd_words(self) -> str:
        """Return one or two words that no vocabulary has."""
        return " ".join(made_up_word(self.generator) for _ in range(self.generator.choice([1, 1, 1, 2])))

    def walk(self, start: Pose, actions: Sequence[Action]) -> Route:
        """Return the route that these actions make, as far as they can be taken."""
        route = Route([start], [])
        for action in actions:
            after = self.world.move(route.poses[-1], action)
            if after is None:
                break
            route.poses.append(after)
            route.actions.append(action)
        return route

    def ahead(self, pose: Pose, steps: int) -> list[Pose]:
        """Return a pose, and those straight ahead of it."""
        return self.walk(pose, [Action.FORWARD] * steps).poses

    def nonsense(self) -> Clause:
        """Return words that are no instruction: odd ones, idle ones, or talk of something else."""
        if self.chance(0.4):
            return Clause(self.say("small_talk", odd=self.odd_words()), [], fails=True)
        odd_share = self.generator.choice([0, 0.4, 1])
        count = self.generator.randint(1, 7)
        words = [
            made_up_word(self.generator) if self.chance(odd_share) else self.say("idle") for _ in range(count)
        ]
        return Clause(" ".join(words), [], fails=True)
