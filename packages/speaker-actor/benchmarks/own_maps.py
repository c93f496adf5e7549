"""The included model ``sail`` on maps, names and wordings that it was not trained on."""

import random
from statistics import fmean

import speaker_actor as sa
from benchmarking import print_table, spread, timed
from speaker_actor.data.instructions import generate_instructions
from speaker_actor.worlds.protocol import rows_by_world, things_beside

# The included model drew its maps from the seeds 0 and 1.
TEST_SEEDS = (1000, 1001, 1002)
ROOMS = [
    *("pharmacy", "reception", "X-ray", "vending machine", "Room 12", "room 14", "staff canteen", "lift"),
    *("north exit", "Dr. Okafor's office", "café", "lost and found", "back office", "second floor stairs"),
    *("fire door", "prayer room", "Gate B7", "waiting area", "left luggage", "men's toilet"),
]


def percent(values):
    return spread((100 * value for value in values), 1, fmean)


def answered(model, instructions):
    """Yield each instruction with its answer."""
    for world, rows in rows_by_world([own.world for own in instructions]).items():
        group = [instructions[row] for row in rows]
        answers = model.follow_all([own.text for own in group], world, [own.route.poses[0] for own in group])
        yield from zip(group, answers, strict=True)


def command_figures(model, seed, split):
    right, silent, refused = [], [], []
    for instruction, answer in answered(model, generate_instructions("grid", 1200, seed, split=split)):
        if instruction.gives_up:
            refused.append(not answer.understood)
        else:
            arrives = answer.poses[-1] == instruction.route.poses[-1]
            right.append(answer.understood and arrives)
            silent.append(answer.understood and not arrives)
    return fmean(right), fmean(silent), fmean(refused)


def named_maze(seed, size):
    """Return a maze with each of the rooms once, and floors of new names."""
    maze = sa.random_map(seed, size, ["floor:lino", "floor:dark parquet", "floor:rubber matting"])
    rooms = dict(zip(random.Random(seed).sample(maze.places, len(ROOMS)), ROOMS, strict=True))
    return sa.World("named", maze.objects | rooms, maze.halls), rooms


def found_share(model, seed):
    found = []
    generator = random.Random(seed)
    for size in (6, 12, 25):
        world, rooms = named_maze(seed, size)
        goals = list(rooms) * 3
        starts = [(*generator.choice(world.places), generator.choice([0, 90, 180, 270])) for _ in goals]
        answers = model.follow_all([f"go to the {rooms[goal]}" for goal in goals], world, starts)
        found += [
            own.understood and own.poses[-1][:2] == goal for own, goal in zip(answers, goals, strict=True)
        ]
    return fmean(found)


def description_figures(model, seed):
    world, _ = named_maze(seed, 10)
    routes = [route for route in sa.random_routes(world, 100, seed) if len(route.actions) >= 3]
    texts = model.describe_all([route.poses for route in routes], world)
    stray = [
        set(text.landmarks) - things_beside(world, own.poses) for text, own in zip(texts, routes, strict=True)
    ]
    return (
        fmean(own.understood for own in texts),
        fmean(bool(own.landmarks) for own in texts),
        fmean(map(bool, stray)),
    )


def own_maps(_):
    model = sa.load("sail")
    rows = []
    for name, split in (("Test wordings", "test"), ("Training's wordings", "training")):
        figures = [command_figures(model, seed, split) for seed in TEST_SEEDS]
        rows.append((name, *map(percent, zip(*figures, strict=True))))
    print_table(["Plain commands", "Right", "Wrong without a warning", "Impossible ones refused"], rows)

    figures = zip(*(description_figures(model, seed) for seed in TEST_SEEDS), strict=True)
    names = [
        "Descriptions that pass their check",
        "Descriptions that name a landmark",
        "… one that is not there",
    ]
    rows = [('"Go to the X" arrives', percent(found_share(model, seed) for seed in TEST_SEEDS))]
    print_table(["On mazes with new names", "%"], rows + list(zip(names, map(percent, figures), strict=True)))

    rows = []
    for size in (25, 50, 100):
        world = sa.random_map(1, size)
        route = world.shortest_route((0, 0, 0), (size - 1, size - 1))
        text, seconds = timed(model.describe, route.poses, world)
        _, to_follow = timed(model.follow, text, world, route.poses[0])
        rows.append((f"{size} × {size}", len(route.actions), f"{seconds:.2f}", f"{to_follow:.2f}"))
    print_table(["Corner to corner", "Actions", "Describing, CPU s", "Following that text, CPU s"], rows)
