"""Walking directions in streets: what each kind of sentence means. Their wordings are in ``streets.toml``."""

import random
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from speaker_actor.data.instructions.clauses import SIDES, Clause, Instruction, Writer
from speaker_actor.data.instructions.wording import Wording
from speaker_actor.worlds.landmarks import LIGHTS
from speaker_actor.worlds.routes import SEEK, Action, Pose, compass_point
from speaker_actor.worlds.street_graph import angle_between
from speaker_actor.worlds.street_view import in_frame
from speaker_actor.worlds.streets import MOST_COUNTED, StreetPose, Streets

FORWARD = [Action.FORWARD]
_LONGEST_RUN = 36
_CORNER_METRES = 32.0
_ROADSIDE_METRES = 27.0
_NEAR_METRES = 90.0
# One of these many metres is within a step of any shorter distance.
_DISTANCES = (*range(10, 100, 10), *range(100, 201, 20))
_SHARES = {"a_quarter": 0.25, "a_third": 0.33, "a_half": 0.5, "two_thirds": 0.67, "three_quarters": 0.77}


class _Sighted(NamedTuple):
    """A landmark: the thing that it is called by, and where it lies from a pose, in metres."""

    thing: str
    along: float
    across: float

    @property
    def side(self) -> str:
        return "right" if self.across > 0 else "left"


class _Run:
    """What lies straight ahead of a pose. Places along it are counted in steps."""

    def __init__(self, world: Streets, poses: list[Pose]) -> None:
        self.poses = poses
        self.is_blocked = bool(poses[-1][2])
        self.is_at_junction = world.graph.is_junction(poses[0][0])
        self.metres = [0.0, *accumulate(world.graph.distance(a[0], b[0]) for a, b in pairwise(poses))]
        self.junctions = []
        self.lights = []
        for step, pose in enumerate(poses[:-1], 1):
            if world.graph.is_junction(poses[step][0]):
                # A step from a pose that has counted nothing tells whether a junction, or light, is new.
                counted = world.move((*pose[:3], 0, 0), Action.FORWARD)
                assert counted is not None
                self.junctions += [step] * counted[3]
                self.lights += [step] * counted[4]

    def step_at(self, metres: float) -> int:
        return int(np.abs(np.subtract(self.metres, metres)).argmin())


# Kinds of clause, with how often each is tried.
_Kinds = dict[Callable[[_Run], Clause | None], float]


class StreetWriter(Writer):
    """Each kind of clause is a method, which gives ``None`` where it makes no sense."""

    world: Streets

    def __init__(self, world: Streets, say: Wording, generator: random.Random) -> None:
        super().__init__(world, say, generator)
        self.links = world.graph.segments().tolist()
        self.names = sorted(thing for thing in world.things() if thing.startswith("name:"))
        self.landmarks = [things for things in world.view.things if things != [LIGHTS]]

    def directions(self, may_fail: bool) -> list[Instruction]:
        """Return the sentences of one walk. With ``may_fail``, the last may seek, or be impossible."""
        pose: Pose = StreetPose(*self.generator.sample(self.generator.choice(self.links), 2))
        going: _Kinds = {self.set_off: 3} if self.chance(0.3) else {}
        sentences = []
        for _ in range(self.generator.randint(1, 5)):
            going = going or {
                self.turn: 10,
                self.to_a_junction: 3,
                self.through: 5,
                self.passing: 2,
                self.by_metres: 3,
                self.remark: 2,
            }
            sentences.append(self._sentence(pose, going, may_go_on=True))
            pose = sentences[-1].route.poses[-1]
            going = {}
        if may_fail and self.chance(0.22):
            return [*sentences, self._seeking(pose)]
        if may_fail and self.chance(0.35):
            return [*sentences, self._sentence(pose, {self.impossible: 2, self.unsupported: 1})]
        sentences.append(self._sentence(pose, self._stops()))
        if self.chance(0.3):
            sentences.append(
                self._sentence(sentences[-1].route.poses[-1], {self.remark: 2, self.afterword: 2})
            )
        return sentences

    def _seeking(self, pose: Pose) -> Instruction:
        text = self.say("seek", thing=self.some_landmark(pose))
        if self.chance(0.1):
            text = f"{self.say('lead')} {text}"
        return Instruction(text, self.world, self.walk(pose, []), SEEK)

    def some_landmark(self, pose: Pose) -> str:
        """Return words for a landmark anywhere in the town, which now and then is near."""
        near = self.around(pose, _NEAR_METRES) if self.chance(0.25) else []
        things = [own.thing for own in near] or self.generator.choice(self.landmarks)
        thing = self.generator.choice(things)
        if thing.startswith("kind:") and self.chance(0.25):
            return f"the {self.say('nearest')} {self.world.names_of(thing)[0]}"
        return self.words_for(thing)

    def _stops(self) -> _Kinds:
        return {
            self.stop_by_a_landmark: 6,
            self.stop_by_a_junction: 3,
            self.stop_by_distance: 6,
            self.turn_here: 0.01,
        }

    def _sentence(self, start: Pose, kinds: _Kinds, may_go_on: bool = False) -> Instruction:
        clause = self._clause(start, kinds)
        if may_go_on and clause.actions and self.chance(0.25):
            more: _Kinds = {self.turn: 6, self.through: 1, **(self._stops() if self.chance(0.5) else {})}
            second = self._clause(self.walk(start, clause.actions).poses[-1], more)
            clause = Clause(
                f"{clause.text} {self.say('then')} {second.text}", [*clause.actions, *second.actions]
            )
        text = f"{self.say('lead')} {clause.text}" if self.chance(0.08) and not clause.fails else clause.text
        return Instruction(text, self.world, self.walk(start, clause.actions), clause.ending)

    def _clause(self, pose: Pose, kinds: _Kinds) -> Clause:
        run = _Run(self.world, self.ahead(pose, _LONGEST_RUN))
        for _ in range(20):
            [kind] = self.generator.choices(list(kinds), list(kinds.values()))
            if clause := kind(run):
                return clause
        return self.turn_here(run) or Clause(self.say("arrived"), [])

    def words_for(self, thing: str) -> str:
        name = self.generator.choice([self.world.names_of(thing)[0], *self.world.names_of(thing)])
        articles = ["the ", "a "] if thing.startswith("kind:") else ["", "", "", "", "the "]
        return self.generator.choice(articles) + name

    def around(self, pose: Pose, metres: float) -> list[_Sighted]:
        """Return the landmarks near a pose, each by its name or by its kind."""
        view = self.world.view
        rows = [row for row in view.landmarks_within(pose[0], metres) if view.things[row] != [LIGHTS]]
        offsets = in_frame(
            view.positions[rows] - self.world.graph.positions[pose[0]], self.world.heading(pose)
        )
        return [
            _Sighted(view.things[row][0 if self.chance(0.8) else -1], *offset)
            for row, offset in zip(rows, offsets.tolist(), strict=True)
        ]

    def roadside(self, run: _Run, last: int) -> tuple[int, dict[str, str]] | None:
        """Return the step at which a run is level with a landmark, the first so named, and its words."""
        step = self.generator.randint(0, last)
        level = [own for own in self.around(run.poses[step], _ROADSIDE_METRES) if abs(own.along) <= 5]
        if not level or step == 0:
            return None
        landmark = self.generator.choice(level)
        if any(landmark.thing in self.world.look(pose).beside for pose in run.poses[: max(step - 5, 0)]):
            return None
        return step, {"thing": self.words_for(landmark.thing), "at_side": landmark.side}

    def corner(self, pose: Pose) -> dict[str, str] | None:
        """Return the words for a landmark at a junction."""
        near = self.around(pose, _CORNER_METRES)
        if not near:
            return None
        landmark = self.generator.choice(near)
        depth = "far" if landmark.along > 0 else "near"
        return {"thing": self.words_for(landmark.thing), "at_side": landmark.side, "depth": depth}

    def target(self, run: _Run) -> tuple[str, int] | None:
        """Return words for a junction ahead, by its number, lights or landmark, and the steps to it."""
        if run.is_blocked and len(run.poses) > 1 and self.chance(0.35):
            return self.say("tee"), len(run.poses) - 1
        by_lights = bool(run.lights) and self.chance(0.65)
        stops = run.lights if by_lights else run.junctions
        if not stops:
            return None
        count = min(self.generator.choice([1, 1, 1, 1, 1, 2, 2, 3, 4]), len(stops))
        step = stops[count - 1]
        noun = self.say("light" if by_lights else "junction")
        # People count on from their last turn, or afresh from here.
        passed = run.poses[0][4 if by_lights else 3]
        if passed and count == 1 and passed < MOST_COUNTED and self.chance(0.3):
            words = f"the {self.ordinal(passed + 1)} {noun if self.chance(0.8) else ''}"
        elif count == 1:
            words = f"the {self.say('next')} {noun}"
            if not by_lights and self.chance(0.15):
                words = "the end of the block"
        elif count > passed + 1 or not passed:
            words = f"the {self.ordinal(count)} {noun}"
        else:
            return None
        corner = self.corner(run.poses[step]) if self.chance(0.5) else None
        if corner is None:
            return words, step
        earlier = [run.poses[at] for at in run.junctions if at < step]
        is_first = not any(self._is_seen(corner["thing"], pose) for pose in earlier)
        if is_first and self.chance(0.35):
            words = corner["thing"] if self.chance(0.6) else f"the {noun} {self.say('with_corner', **corner)}"
            return words, step
        return f"{words} {self.say('with_corner', **corner)}", step

    def _is_seen(self, words: str, pose: Pose) -> bool:
        beside = self.world.look(pose).beside
        return any(words.endswith(name) for thing in beside for name in self.world.names_of(thing))

    def turn_to(self, pose: Pose, side: Action) -> float | None:
        """Return by how many degrees one turn to a side goes, if it leads into a street on that side."""
        after = self.world.move(pose, side)
        if after is None or not self.world.graph.is_junction(pose[0]):
            return None
        degrees = angle_between(self.world.heading(pose), self.world.heading(after))
        degrees = degrees if side == Action.RIGHT else -degrees
        return degrees if 0 < degrees < 150 else None

    def set_off(self, run: _Run) -> Clause | None:
        """Turn around, or face a point of the compass."""
        pose = run.poses[0]
        if self.chance(0.3):
            return None if run.is_at_junction else Clause(self.say("turn_around"), [Action.RIGHT])
        other = self.generator.choice(self.world.graph.neighbours(pose[0]))
        compass = compass_point(self.world.graph.direction(pose[0], other))
        if len(compass) > 5 and self.chance(0.3):
            compass = f"{compass[:5]}-{compass[5:]}"
        turns = self.world.route_along(pose, [other]).actions[:-1]
        return Clause(
            self.say("face_compass" if self.chance(0.6) else "head_compass", compass=compass), turns
        )

    def turn_here(self, run: _Run) -> Clause | None:
        sides = [(side, self.turn_to(run.poses[0], side)) for side in SIDES]
        open_sides = [(side, degrees) for side, degrees in sides if degrees]
        if not open_sides:
            return Clause(self.say("turn_around"), [Action.RIGHT]) if len(run.poses) == 1 else None
        side, degrees = self.generator.choice(open_sides)
        return Clause(self.say("keep" if degrees < 50 else "turn_here", side=SIDES[side]), [side])

    def turn(self, run: _Run) -> Clause | None:
        # A walk that has just turned, or just begun, has counted no junction.
        if run.is_at_junction and run.poses[0][3] and self.chance(0.85):
            return self.turn_here(run)
        side = self.side()
        openings = [step for step, pose in enumerate(run.poses) if step and self.turn_to(pose, side)]
        target = self.target(run)
        if not openings or target is None:
            return None
        words, step = target
        if self.chance(0.15):
            count = self.generator.randint(1, min(len(openings), 3))
            nth = "next" if count == 1 and self.chance(0.5) else self.ordinal(count)
            pattern = "turn" if count == 1 and not run.is_at_junction and self.chance(0.4) else "nth_turn"
            return Clause(
                self.say(pattern, nth=nth, side=SIDES[side]), FORWARD * openings[count - 1] + [side]
            )
        if step not in openings:
            return None
        text = self.say("turn_at", target=words, side=SIDES[side])
        turned = self.walk(run.poses[step], [side]).poses[-1]
        street = self.world.graph.street_name(turned[0], turned[1])
        if street and not any(self._is_seen(street, pose) for pose in run.poses[:step]) and self.chance(0.5):
            text = self.say("turn_onto", street=street, side=SIDES[side])
        elif (corner := self.corner(run.poses[step])) and self.chance(0.1):
            text = self.say("turn_at_with", target=words, side=SIDES[side], **corner)
        return Clause(self._with_passing(text, run, step), FORWARD * step + [side])

    def _with_passing(self, text: str, run: _Run, last: int) -> str:
        passed = self.roadside(run, last) if self.chance(0.4) else None
        return text if passed is None or passed[0] >= last else self.say("passing_too", it=text, **passed[1])

    def to_a_junction(self, run: _Run) -> Clause | None:
        if run.junctions and self.chance(0.15):
            count = self.generator.randint(1, min(len(run.junctions), 4))
            blocks = f"{self.number(count)} {'block' if count == 1 else 'blocks'}"
            return Clause(self.say("blocks", count=blocks), FORWARD * run.junctions[count - 1])
        target = self.target(run)
        if target is None:
            return None
        street = self.world.graph.street_name(run.poses[0][0], run.poses[0][1])
        text = self.say(
            "along" if street and self.chance(0.3) else "to_target", target=target[0], street=street
        )
        return Clause(self._with_passing(text, run, target[1]), FORWARD * target[1])

    def through(self, run: _Run) -> Clause | None:
        """Pass one or more junctions, and end a step beyond the last."""
        if run.is_at_junction and run.poses[0][3] and self.chance(0.5):
            return self._beyond(self.say("through_here"), run, 0)
        by_lights = bool(run.lights) and self.chance(0.65)
        stops = run.lights if by_lights else run.junctions
        if len(stops) > 1 and self.chance(0.5):
            count = self.generator.randint(2, min(len(stops), 4))
            article = self.generator.choice(
                ["", "", "the next ", "the next ", "the following ", "the first "]
            )
            words = f"{article}{self.number(count)} {self.say('lights' if by_lights else 'junctions')}"
            return self._beyond(self.say("through", target=words), run, stops[count - 1])
        if stops and self.chance(0.2):
            words = f"{self.number(1)} {self.say('light' if by_lights else 'junction')}"
            return self._beyond(self.say("through", target=words), run, stops[0])
        target = self.target(run)
        return None if target is None else self._beyond(self.say("through", target=target[0]), run, target[1])

    def _beyond(self, text: str, run: _Run, step: int) -> Clause | None:
        clear = [
            at for at in range(step + 1, len(run.poses)) if not self.world.graph.is_junction(run.poses[at][0])
        ]
        return Clause(text, FORWARD * clear[0]) if clear else None

    def passing(self, run: _Run) -> Clause | None:
        if len(run.poses) > 1 and not run.is_at_junction and self.chance(0.05):
            return Clause(self.say("onward"), FORWARD)
        passed = self.roadside(run, min(len(run.poses) - 1, 22))
        return None if passed is None else Clause(self.say("passing", **passed[1]), FORWARD * passed[0])

    def remark(self, run: _Run) -> Clause | None:
        """Say what is here, without moving."""
        corner = self.corner(run.poses[0])
        if corner is None:
            return None
        where = self.say("on_corner" if run.is_at_junction else "on_side", **corner)
        return Clause(self.say("remark", where=where, **corner), [])

    def afterword(self, run: _Run) -> Clause:
        beyond = self.roadside(run, min(len(run.poses) - 1, 6))
        if beyond is None or beyond[0] < 2:
            return Clause(self.say("arrived"), [])
        return Clause(self.say("too_far", **beyond[1]), [])

    def stop_by_a_landmark(self, run: _Run) -> Clause | None:
        for _ in range(4):
            if found := self.roadside(run, min(len(run.poses) - 1, self.generator.choice([8, 16, 30]))):
                pattern, gap = self.generator.choice(
                    [("stop_at", 0)] * 4 + [("stop_before", -1), ("stop_after", 1)]
                )
                if found[0] + gap < len(run.poses):
                    return Clause(self.say(pattern, **found[1]), FORWARD * (found[0] + gap))
        return None

    def stop_by_a_junction(self, run: _Run) -> Clause | None:
        target = self.target(run)
        if target is None:
            return None
        pattern, sign = self.generator.choice(
            [("stop_in", 0), ("stop_short", -1), ("stop_short", -1), ("stop_beyond", 1)]
        )
        gap = self.generator.choice([1, 2, 2, 3, 4])
        words = self.say("just") if gap <= 2 and self.chance(0.6) else self._steps(gap)
        step = target[1] + sign * gap
        if not 0 < step < len(run.poses):
            return None
        return Clause(
            self._with_landmark(self.say(pattern, target=target[0], gap=words), run, step), FORWARD * step
        )

    def _steps(self, count: int) -> str:
        if count in (2, 3) and self.chance(0.6):
            return self.say("few")
        return f"{self.number(count)} {'step' if count == 1 else 'steps'}"

    def stop_by_distance(self, run: _Run) -> Clause | None:
        if run.junctions and run.is_at_junction and run.junctions[0] > 4 and self.chance(0.5):
            share = self.generator.choice([*_SHARES, "a_half"])
            step = run.step_at(_SHARES[share] * run.metres[run.junctions[0]])
            text = self.say("stop_share", share=self.say(share))
        elif self.chance(0.35):
            step = self.generator.choice([1, 2, 2, 3, 3, 4, 5])
            text = self.say("stop_steps", count=self._steps(step))
        else:
            return self.by_metres(run, "stop_steps")
        return (
            Clause(self._with_landmark(text, run, step), FORWARD * step)
            if 0 < step < len(run.poses)
            else None
        )

    def by_metres(self, run: _Run, pattern: str = "blocks") -> Clause | None:
        distances = [metres for metres in _DISTANCES if metres <= run.metres[-1]]
        if not distances:
            return None
        metres = self.generator.choice(distances)
        text = self.say(pattern, count=f"{'about ' * self.chance(0.6)}{metres} {self.say('metres')}")
        return Clause(text, FORWARD * run.step_at(metres))

    def _with_landmark(self, text: str, run: _Run, step: int) -> str:
        level = [own for own in self.around(run.poses[step], _ROADSIDE_METRES) if abs(own.along) <= 7]
        if not level or self.chance(0.3):
            return text
        return self.say("stop_with", it=text, thing=self.words_for(level[0].thing), at_side=level[0].side)

    def unsupported(self, run: _Run) -> Clause:
        """Return a request that no actor can meet, such as a detour, perhaps after one that it could."""
        thing, goal = (self.some_landmark(run.poses[0]) for _ in range(2))
        text = self.say("unsupported", thing=thing, odd=self.odd_words())
        if self.chance(0.6):
            target = self.target(run) if self.chance(0.5) else None
            going = self.say("to_target", target=target[0]) if target else self.say("seek", thing=goal)
            text = self.say("with_unsupported", it=going, thing=thing)
        return Clause(text, [], fails=True)

    def impossible(self, run: _Run) -> Clause | None:
        """Return nonsense, or a direction by a landmark that is not there, or a turn where no street is."""
        side = self.side()
        if self.chance(0.25):
            return self.nonsense()
        if self.chance(0.4):
            target = self.target(run)
            if target is None or any(
                self.turn_to(pose, side) for pose in run.poses[target[1] : target[1] + 3]
            ):
                return None
            return Clause(
                self.say("turn_at", target=target[0], side=SIDES[side]), FORWARD * target[1], fails=True
            )
        name = self.odd_words()
        steps = 0
        if self.names and self.chance(0.6):
            thing = self.generator.choice(self.names)
            if any(thing in self.world.look(pose).things for pose in run.poses):
                return None
            name = self.words_for(thing)
            steps = len(run.poses) - 1
        pattern = self.generator.choice(["stop_at", "stop_at", "turn_at"])
        text = self.say(pattern, thing=name, target=name, side=SIDES[side], at_side=SIDES[self.side()])
        return Clause(text, FORWARD * steps, fails=True)
