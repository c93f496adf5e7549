"""Plain commands on a grid: what each kind means. Their wordings are in ``halls.toml``."""

import random
from collections.abc import Callable, Sequence
from itertools import pairwise

from speaker_actor.data.instructions.clauses import SIDES, Clause, Instruction, Writer
from speaker_actor.data.instructions.wording import Wording
from speaker_actor.worlds.features import AHEAD, BEHIND, LEFT, RIGHT
from speaker_actor.worlds.floor_plan import STEPS, things_on
from speaker_actor.worlds.generator import made_up_word
from speaker_actor.worlds.grid import World
from speaker_actor.worlds.grid_view import SIGHT
from speaker_actor.worlds.routes import Action, Pose, compass_point

FORWARD = [Action.FORWARD]
_TURNS = {AHEAD: [], RIGHT: [Action.RIGHT], BEHIND: [Action.RIGHT, Action.RIGHT], LEFT: [Action.LEFT]}
_MOST_STEPS = 12
# A hall of so many steps is rare, so where there is one, this share of the clauses counts along it.
_LONG_HALL = 7
_COUNTING_SHARE = 0.5
# So it is with several turnings on one side.
_ORDINAL_SHARE = 0.2
_LONGEST_ROUTE = 24
# Users give things names that commands also use as plain words.
_PLAIN_NAMES = (
    "exit",
    "corner",
    "steps",
    "hall",
    "door",
    "wall",
    "crossing",
    "square",
    "passage",
    "stop",
    "goal",
)
_PLAIN_FLOORS = ("tile", "tiles", "carpet")
# A command that fails is kept this often, and a thing's name is replaced by an odd one this often.
_FAILING_SHARE = 0.14
_ABSENT_SHARE = 0.06
_SLIP_SHARE = 0.2
_SMALL_WORDS = ("the", "to", "your", "a", "you", "of", "for")


def random_things(generator: random.Random, known: Sequence[str]) -> list[str]:
    """Return things to furnish a map with: the known ones, or some of made-up names."""
    if known and generator.random() < 0.25:
        return list(known)
    things = [f"object:{made_up_word(generator)}" for _ in range(generator.choice([4, 8, 30]))]
    things += [f"floor:{made_up_word(generator)}" for _ in range(generator.choice([0, 1, 3, 6]))]
    things += [f"picture:{made_up_word(generator)}" for _ in range(generator.choice([0, 0, 3]))]
    if generator.random() < 0.3:
        things += [f"object:{name}" for name in generator.sample(_PLAIN_NAMES, 2)]
        things.append(f"floor:{generator.choice(_PLAIN_FLOORS)}")
    return things


class HallWriter(Writer):
    """Each kind of clause is a method, which gives ``None`` where it makes no sense."""

    world: World

    def __init__(self, world: World, say: Wording, generator: random.Random, has_slips: bool) -> None:
        super().__init__(world, say, generator)
        self.slip_share = _SLIP_SHARE if has_slips else 0.0
        self.things = sorted(world.things())
        self.objects = [thing for thing in self.things if thing.startswith("object:")]
        self.absent_names: list[str] = []
        self.is_first_clause = True
        self.kinds: dict[Callable[[Pose], Clause | None], float] = {
            self.turn: 12,
            self.stay: 3,
            self.steps: 20,
            self.compass: 9,
            self.to_a_target: 14,
            self.nth_turn: 24,
            self.go_to: 10,
            self.by_an_object: 30,
            self.face: 7,
            self.along_a_floor: 8,
            self.unsupported: 42,
        }

    def instruction(self) -> Instruction:
        """Return a sentence of one to four clauses, from a random pose."""
        start: Pose = (*self.generator.choice(self.world.places), self.generator.choice(list(STEPS)))
        # Most commands need room ahead.
        if self.chance(0.6):
            start = max(
                self.world.possible_poses((*start[:2], -1)), key=lambda own: len(self.ahead(own, SIGHT))
            )
        clauses = [self.nonsense()] if self.chance(0.04) else self._clauses(start)
        parts: list[Instruction] = []
        pose = start
        for clause in clauses:
            text = clause.text
            if self.chance(0.15 / len(clauses)) and (clause.actions or not clause.fails):
                text = self.say("polite", it=text)
            while self.chance(self.slip_share):
                text = self._with_a_slip(text)
            parts.append(Instruction(text, self.world, self.walk(pose, clause.actions), clause.ending))
            pose = parts[-1].route.poses[-1]
        done = next((count for count, part in enumerate(parts, 1) if part.gives_up), len(parts))
        route = self.walk(start, [action for part in parts[:done] for action in part.route.actions])
        ending = parts[done - 1].ending
        has_comma = any("," in part.text for part in parts)
        is_reversed = len(parts) == done == 2 and not has_comma and self.chance(0.1)
        parts = self._reversed(*parts) if is_reversed else self._joined(parts)
        text = " ".join(part.text for part in parts).replace(" ,", ",")
        return Instruction(text, self.world, route, ending, parts, is_reversed)

    def _joined(self, parts: list[Instruction]) -> list[Instruction]:
        """Begin each later clause with "then" or the like or, after "don't", perhaps with "just"."""
        joined = parts[:1]
        for before, part in pairwise(parts):
            link = "instead" if not before.route.actions and self.chance(0.4) else "then"
            joined.append(part._replace(text=f"{self.say(link)} {part.text}"))
        return joined

    def _reversed(self, first: Instruction, second: Instruction) -> list[Instruction]:
        """Return two clauses in words such as "turn left / after you walk two steps"."""
        texts = self.say("later_first", first=first.text, second=second.text).split(" / ")
        return [second._replace(text=texts[0]), first._replace(text=texts[1])]

    def _with_a_slip(self, text: str) -> str:
        """Add a word that changes nothing, or leave one out, so that no wording is learned by rote."""
        words = text.split()
        at = self.generator.randrange(len(words))
        if words[at] in _SMALL_WORDS and len(words) > 2:
            return " ".join(words[:at] + words[at + 1 :])
        return " ".join([*words[: at + 1], self.say("filler"), *words[at + 1 :]])

    def _clauses(self, pose: Pose) -> list[Clause]:
        count = self.generator.choices([1, 2, 3, 4], [62, 27, 9, 2])[0]
        clauses = [self.stay(pose, "forbidding")] if count > 1 and self.chance(0.25) else []
        while len(clauses) < count:
            [kind] = self.generator.choices(list(self.kinds), list(self.kinds.values()))
            if len(self.ahead(pose, _LONG_HALL)) > _LONG_HALL and self.chance(_COUNTING_SHARE):
                kind = self.many_steps
            elif self.chance(_ORDINAL_SHARE):
                kind = self.later_turn
            self.absent_names.clear()
            self.is_first_clause = not clauses
            clause = kind(pose)
            if clause is None or (kind == self.stay and count > 1):
                continue
            route = self.walk(pose, clause.actions)
            if any(name in clause.text for name in self.absent_names):
                clause = Clause(clause.text, [], fails=True)
            elif clause.fails or len(route.actions) < len(clause.actions):
                if not self.chance(_FAILING_SHARE):
                    continue
                clause = Clause(clause.text, route.actions, fails=True)
            clauses.append(clause)
            pose = route.poses[-1]
        return clauses

    def name(self, thing: str) -> str:
        """Return words for a thing or, now and then, for one that the map lacks."""
        kind, _, name = thing.partition(":")
        if self.chance(_ABSENT_SHARE):
            name = self.odd_words()
            self.absent_names.append(name)
        if kind != "object":
            return self.say(kind, name=name)
        return (
            self.generator.choices(["the ", "", "a ", "the nearest ", "the closest "], [30, 5, 1, 1, 1])[0]
            + name
        )

    def count(self, steps: int) -> dict[str, str]:
        """Return the values ``n`` and ``count`` for a number of steps."""
        number = self.number(steps)
        count = self.say("one_step") if steps == 1 and self.chance(0.8) else f"{number} {self.say('steps')}"
        return {"n": number, "count": "twice" if steps == 2 and self.chance(0.15) else count}

    def some_steps(self, pose: Pose, turns: Sequence[Action]) -> int:
        """Return a number of steps after some turns. Now and then it is more than there is room for."""
        room = len(self.ahead(self.walk(pose, turns).poses[-1], _MOST_STEPS)) - 1
        if room == 0 or self.chance(0.3):
            return min(room + self.generator.choice([1, 1, 2, 3, 8]), _MOST_STEPS)
        return max(self.generator.randint(1, room), self.generator.randint(1, room))

    def is_open(self, pose: Pose, side: Action) -> bool:
        return len(self.walk(pose, [side, Action.FORWARD]).actions) == 2

    def turn(self, _: Pose) -> Clause:
        clause = self._bare_turn()
        return clause._replace(text=self.say("on_the_spot", it=clause.text)) if self.chance(0.12) else clause

    def _bare_turn(self) -> Clause:
        side = self.side()
        is_right = side == Action.RIGHT
        if self.chance(0.3):
            return Clause(self.say("turn_around"), _TURNS[BEHIND])
        if self.chance(0.2):
            count = self.generator.choice([2, 2, 3, 4])
            times = "twice" if count == 2 and self.chance(0.6) else f"{self.number(count)} times"
            return Clause(
                self.say("turn_times", side=SIDES[side], times=times, n=self.number(count)), [side] * count
            )
        anticlockwise = self.generator.choice(["counterclockwise", "anticlockwise", "counter-clockwise"])
        words = {
            "other": "left" if is_right else "right",
            "clockwise": "clockwise" if is_right else anticlockwise,
        }
        return Clause(self.say("plain_turn", side=SIDES[side], **words), [side])

    def stay(self, _: Pose, pattern: str = "stay") -> Clause:
        thing = "the " + self.generator.choice(self.objects).partition(":")[2]
        count = self.count(self.generator.randint(1, 4))
        return Clause(self.say(pattern, side=SIDES[self.side()], thing=thing, **count), [])

    def steps(self, pose: Pose) -> Clause:
        direction = self.generator.choice([AHEAD] * 6 + [BEHIND, BEHIND, LEFT, RIGHT])
        turns = _TURNS[direction]
        if direction in (AHEAD, BEHIND) and self.chance(0.12):
            # After another clause, "go back" may mean all the way.
            backward = "one_backward" if self.is_first_clause else "step_backward"
            return Clause(self.say(backward if turns else "one_forward"), turns + FORWARD)
        if self.chance(0.08):
            return Clause(
                self.say("too_many", n=self.number(self.generator.randint(1, 9)), odd=self.odd_words()),
                [],
                True,
            )
        steps = self.some_steps(pose, turns)
        if direction == AHEAD and self.chance(0.1):
            side = self.side()
            return Clause(
                self.say("turn_after_steps", side=SIDES[side], **self.count(steps)), FORWARD * steps + [side]
            )
        pattern = {AHEAD: "forward", BEHIND: "backward"}.get(direction, "sideways")
        text = self.say(pattern, side="left" if direction == LEFT else "right", **self.count(steps))
        return Clause(text, turns + FORWARD * steps)

    def many_steps(self, pose: Pose) -> Clause:
        steps = self.generator.randint(_LONG_HALL - 1, len(self.ahead(pose, _MOST_STEPS)) - 1)
        turns = self.generator.choice([[], [], [], [], [Action.LEFT], [Action.RIGHT]])
        pattern = (
            "turn_after_steps" if turns else self.generator.choice(["forward", "forward", "compass_steps"])
        )
        words = {"side": SIDES[turns[0]] if turns else "", "compass": compass_point(pose[2])}
        return Clause(self.say(pattern, **words, **self.count(steps)), FORWARD * steps + turns)

    def compass(self, pose: Pose) -> Clause | None:
        point = self.generator.randrange(4)
        turns = _TURNS[(point - pose[2] // 90) % 4]
        compass = compass_point(90 * point)
        if self.chance(0.25):
            return Clause(self.say("face_compass", compass=compass), turns)
        if self.chance(0.1):
            return Clause(self.say("compass_step", compass=compass), turns + FORWARD)
        if self.chance(0.3):
            target = self.target((*pose[:2], 90 * point))
            if target is None:
                return None
            return Clause(
                self.say("compass_to", compass=compass, target=target[0]), turns + FORWARD * target[1]
            )
        steps = self.some_steps(pose, turns)
        return Clause(
            self.say("compass_steps", compass=compass, **self.count(steps)), turns + FORWARD * steps
        )

    def objects_ahead(self, pose: Pose) -> dict[str, list[int]]:
        """Return the steps to each object in sight ahead, but for one that is also here."""
        found: dict[str, list[int]] = {}
        for steps, (x, y, _) in enumerate(self.ahead(pose, SIGHT)):
            for thing in self.world.things_at((x, y)):
                found.setdefault(thing, []).append(steps)
        return {thing: steps for thing, steps in found.items() if steps[0] > 0}

    def target(self, pose: Pose) -> tuple[str, int] | None:
        """Return words for an object ahead or for the end of the hall, and the steps to it."""
        objects = self.objects_ahead(pose)
        if objects and self.chance(0.6):
            thing = self.generator.choice(list(objects))
            return self.name(thing), objects[thing][0]
        room = len(self.ahead(pose, _LONGEST_ROUTE)) - 1
        return (self.say("end"), room) if room else None

    def to_a_target(self, pose: Pose) -> Clause | None:
        """Go to the end of the hall, to a corner, or to a counted junction or object, and perhaps turn."""
        line = self.ahead(pose, _LONGEST_ROUTE)
        side = self.side()
        if len(line) == 1:
            return None
        if self.chance(0.35):
            target, steps = self.say("end"), len(line) - 1
            if self.chance(0.6):
                return Clause(self.say("to_the_end"), FORWARD * steps)
            if self.is_open(line[-1], side) and self.chance(0.3):
                target = "the corner"
        else:
            noun = self.say("junction")
            stops = [
                at for at, own in enumerate(line) if at and any(self.is_open(own, turn) for turn in SIDES)
            ]
            for thing, sightings in self.objects_ahead(pose).items():
                if len(sightings) > 1 and self.chance(0.5):
                    noun, stops = thing.partition(":")[2], sightings
            count = self.generator.randint(1, min(len(stops) + 1, 5))
            target = f"the {self.nth(count)} {noun}"
            if count > len(stops):
                return Clause(self.say("to_target", target=target), FORWARD * len(line))
            steps = stops[count - 1]
        if self.chance(0.55) and self.is_open(line[steps], side):
            return Clause(self.say("turn_at", target=target, side=SIDES[side]), FORWARD * steps + [side])
        return Clause(self.say("to_target", target=target), FORWARD * steps)

    def nth(self, count: int) -> str:
        return "next" if count == 1 and self.chance(0.5) else self.ordinal(count)

    def later_turn(self, pose: Pose) -> Clause | None:
        return self.nth_turn(pose, least=2)

    def nth_turn(self, pose: Pose, least: int = 1) -> Clause | None:
        side = self.side()
        line = self.ahead(pose, _LONGEST_ROUTE)
        openings = [steps for steps, own in enumerate(line) if steps and self.is_open(own, side)]
        if len(openings) + 1 < least:
            return None
        count = self.generator.randint(least, min(len(openings) + 1, 5))
        text = self.say("nth_turn", nth=self.nth(count), side=SIDES[side])
        if count > len(openings):
            return Clause(text, FORWARD * len(line)) if self.chance(0.4) else None
        if count == 2 and self.chance(0.1):
            text = self.say("skip_a_turn", side=SIDES[side])
        return Clause(text, FORWARD * openings[count - 1] + [side])

    def way_to(self, pose: Pose, thing: str) -> list[Action]:
        """Return the actions that lead to an object in sight ahead, or else to the nearest such thing."""
        actions: list[Action] = []
        while (direction := self.world.signpost(pose, thing)) is not None and len(actions) <= _LONGEST_ROUTE:
            in_sight = [] if actions else self.objects_ahead(pose).get(thing, [])
            leg = FORWARD * in_sight[0] if in_sight else _TURNS[direction] + FORWARD
            actions += leg
            pose = self.walk(pose, leg).poses[-1]
        return actions

    def go_to(self, pose: Pose) -> Clause | None:
        thing = self.generator.choice(self.objects if self.chance(0.85) else self.things)
        actions = self.way_to(pose, thing)
        if len(actions) > _LONGEST_ROUTE:
            return None
        return Clause(self.say("go_to", thing=self.name(thing)), actions)

    def by_an_object(self, pose: Pose) -> Clause | None:
        """Stop or turn at, before or past an object, which is mostly ahead."""
        objects = self.objects_ahead(pose)
        thing = self.generator.choice(list(objects) if objects and self.chance(0.9) else self.objects)
        way = self.way_to(pose, thing)
        if not 0 < len(way) <= _LONGEST_ROUTE or (thing not in objects and self.chance(0.75)):
            return None
        side = self.side()
        gap = self.generator.choice([1, 1, 2, 2, 3])
        values = {"thing": self.name(thing), "side": SIDES[side], **self.count(gap)}
        meanings = {"past": way + FORWARD, "turn_at": [*way, side], "steps_past": way + FORWARD * gap}
        if thing in objects:
            meanings |= {"go_ahead_to": way, "before": way[:-1], **self._turns_near(pose, len(way), side)}
            if gap <= len(way):
                meanings["steps_before"] = way[:-gap]
            target = self.target(pose)
            if target is not None and target[1] > len(way) and self.chance(0.35):
                return Clause(
                    self.say("past_to", passed=values["thing"], target=target[0]), FORWARD * target[1]
                )
        elif way[-2:] == FORWARD * 2:
            meanings["before"] = way[:-1]
        pattern = self.generator.choice([*meanings, "turn_at", *({"before"} & meanings.keys())])
        return Clause(self.say(pattern, target=values["thing"], **values), meanings[pattern])

    def _turns_near(self, pose: Pose, steps: int, side: Action) -> dict[str, list[Action]]:
        """Return the ways to turn just before, and at the first hall after, an object so many steps ahead."""
        line = self.ahead(pose, _LONGEST_ROUTE)
        openings = [at for at, own in enumerate(line) if self.is_open(own, side)]
        meanings = {}
        if later := [at for at in openings if at > steps]:
            meanings["turn_after"] = FORWARD * later[0] + [side]
        if steps - 1 in openings:
            meanings["turn_before"] = FORWARD * (steps - 1) + [side]
        return meanings

    def face(self, pose: Pose) -> Clause | None:
        """Face, or face away from, a thing that lies in one direction only."""
        seen: dict[str, list[int]] = {}
        for direction in _TURNS:
            heading = (pose[2] + 90 * direction) % 360
            for thing in [
                *self.objects_ahead((*pose[:2], heading)),
                *things_on(self.world.hall(self.world.place_of(pose), heading)),
            ]:
                seen.setdefault(thing, []).append(direction)
        thing = self.generator.choice(list(seen) if seen and self.chance(0.8) else self.objects)
        if thing not in seen:
            return Clause(self.say("face", thing=self.name(thing)), [], fails=True)
        if len(seen[thing]) > 1:
            return None
        if self.chance(0.2):
            return Clause(
                self.say("face_away", thing=self.name(thing)), _TURNS[(seen[thing][0] + BEHIND) % 4]
            )
        return Clause(self.say("face", thing=self.name(thing)), _TURNS[seen[thing][0]])

    def along_a_floor(self, pose: Pose) -> Clause | None:
        """Follow a floor that leaves this place, or turn onto one that crosses ahead."""
        halls = {turn: self.world.hall((pose[0], pose[1]), (pose[2] + 90 * turn) % 360) for turn in _TURNS}
        floors = {turn: hall.floor for turn, hall in halls.items() if hall is not None and hall.floor}
        if not floors:
            return None
        if self.chance(0.35):
            return self._turn_onto(pose, set(floors.values()))
        direction = self.generator.choice(list(floors))
        if direction != AHEAD and list(floors.values()).count(floors[direction]) > 1:
            return None
        turns = _TURNS[direction]
        floor = self.name(f"floor:{floors[direction]}")
        target = self.target(self.walk(pose, turns).poses[-1])
        if target is not None and self.chance(0.7):
            return Clause(
                self.say("follow_floor", floor=floor, target=target[0]), turns + FORWARD * target[1]
            )
        steps = self.some_steps(pose, turns)
        return Clause(self.say("floor_steps", floor=floor, **self.count(steps)), turns + FORWARD * steps)

    def _turn_onto(self, pose: Pose, floors_here: set[str]) -> Clause | None:
        side = self.side()
        crossing: dict[str, int] = {}
        for steps, (x, y, degrees) in enumerate(self.ahead(pose, SIGHT)):
            hall = self.world.hall((x, y), (degrees + (90 if side == Action.RIGHT else 270)) % 360)
            if hall is not None and hall.floor not in floors_here:
                crossing.setdefault(hall.floor, steps)
        if not crossing:
            return None
        floor = self.generator.choice(list(crossing))
        name = self.name(f"floor:{floor}")
        text = self.say("turn_onto", floor=name, target=name, side=SIDES[side])
        return Clause(text, FORWARD * crossing[floor] + [side])

    def unsupported(self, pose: Pose) -> Clause | None:
        """Ask for what no actor can do, such as a detour or a return, lest those words be passed over."""
        thing, other = (self.generator.choice(self.objects) for _ in range(2))
        values = {"thing": self.name(thing), "other": self.name(other), "odd": self.odd_words()}
        if self.chance(0.3):
            going = self.generator.choice([self.go_to, self.go_to, self.steps, self.to_a_target])(pose)
            if going is None:
                return None
            pattern = "with_unsupported" if self.chance(0.85) else "going_back"
            return Clause(self.say(pattern, it=going.text, **values), [], fails=True)
        values |= {"name": thing.partition(":")[2], "side": SIDES[self.side()]}
        values["n"] = self.number(self.generator.randint(2, _MOST_STEPS))
        pattern = self.generator.choice(["unsupported", "unsupported_in_halls"])
        return Clause(self.say(pattern, **values), [], fails=True)
