"""Every table of docs/speaker-actor-results.md."""

import math
import random
import statistics

import numpy as np
from in_streets import street_actor, street_speaker, street_speed
from own_maps import own_maps
from runs import FOLDS, JUDGE_SEED, ONE, SEEDS, describing, following, judge_for, named_things, split, trained
from sacrebleu.metrics import BLEU

import speaker_actor as sa
from benchmarking import print_table, run_sections, spread, timed
from speaker_actor.data.vocabulary import words_of
from speaker_actor.evaluation.answers import followed
from speaker_actor.evaluation.scores import is_long, score_descriptions
from speaker_actor.worlds.floor_plan import STEPS
from speaker_actor.worlds.routes import arrivals

GREEDY, SINGLE = {"beam": 1}, {"beam": 1, "members": 1}
WALLS = "One network, greedy, walls only (seed 0)"
BLEUS = ("sentence_bleu", "corpus_bleu")
PAPER = {"preset": "paper"}
# The thesis's ablations are many, so each is trained for half as long as the default.
BRIEF = {"epochs": 15}


def mean_of(values, digits=1):
    return spread(values, digits, statistics.fmean)


def cells(runs, *keys):
    return [mean_of(run[key] for run in runs) for key in keys]


def actor(data):
    measures = ("sentences", "paragraphs", "landmarks")
    rows = {
        "Default": {},
        "Greedy, so not reranked": {"decoding": GREEDY},
        "One network, greedy": {"decoding": SINGLE},
        WALLS: {**ONE, "observation": "walls"},
        **{f"Default, {fold} alone": {"folds": [fold]} for fold in FOLDS},
    }
    table = (
        (
            name,
            *cells(
                [following(data, seed, **own) for seed in (SEEDS[:1] if name == WALLS else SEEDS)], *measures
            ),
        )
        for name, own in rows.items()
    )
    print_table(["Actor", "Sentences", "Paragraphs", "Sentences that name a landmark"], table)


def confidence(data):
    keys = ("accuracy_of_surest_70", "understood", "wrong_without_warning", "calibration_error")
    rows = [("Default", *cells([following(data, seed) for seed in SEEDS], *keys))]
    print_table(["Actor", "Surest 70%", "Understood", "Wrong without a warning", "Calibration error"], rows)


def with_generated(data):
    """One greedy actor, with and without generated sentences. The latter is the judge's first."""
    rows = {
        "Without": {"speakers": 0, "decoding": SINGLE},
        "With": {**ONE, "generated": 3000, "dropout": 0.2},
    }
    table = (
        (name, *cells([following(data, JUDGE_SEED, **own)], "sentences", "paragraphs"))
        for name, own in rows.items()
    )
    print_table(["Generated sentences", "Sentences", "Paragraphs"], table)


def lenient_bleu(texts, examples):
    """Return mean BLEU without smoothing, taking the precision of an order that has no match for 1."""
    bleu = BLEU(tokenize="none", effective_order=True)
    values = []
    for text, example in zip(texts, examples, strict=True):
        score = bleu.sentence_score(
            " ".join(words_of(text)) if text else "", [" ".join(words_of(example.text))]
        )
        precisions = [
            matches / total for matches, total in zip(score.counts, score.totals, strict=True) if matches
        ]
        values.append(score.bp * math.prod(precisions) ** (1 / 4) if precisions else 0.0)
    return statistics.fmean(values)


def stray_landmark(example, text):
    """Say whether a text names a thing that is neither on the route nor one step from it."""
    world, near = example.world, set()
    for x, y, _ in example.path:
        near.add(world.objects[x, y])
        for hall, place in filter(None, (next(world.sight((x, y), degrees), None) for degrees in STEPS)):
            near |= {*hall, world.objects[place]}
    return bool(named_things(text) - near)


def speaker_figures(examples, texts, right):
    long = [(example, text) for example, text in zip(examples, texts, strict=True) if is_long(example)]
    naming = [(example, text) for example, text in long if named_things(text)]
    scores = score_descriptions(texts, examples, None)
    return {
        **scores,
        "lenient_sentence_bleu": lenient_bleu(texts, examples),
        "followed": 100 * np.mean(right),
        "names": 100 * len(naming) / len(long),
        "stray": 100 * np.mean([stray_landmark(*pair) for pair in naming]),
        "repeats": 100 * scores["repeats_a_word"],
    }


def speaker(data):
    def row(name, runs):
        bleus = (mean_of((run[key] for run in runs), 3) for key in BLEUS)
        return name, *bleus, *cells(runs, "followed", "names", "stray", "repeats")

    def people():
        examples, right = [], []
        for fold in FOLDS:
            own = split(data, fold)[1].examples
            examples += own
            right += followed(judge_for(data, fold), list(filter(is_long, own)))
        return speaker_figures(examples, [example.text for example in examples], right)

    speakers = {
        "Default": ({}, SEEDS),
        "Without the bonus for landmarks (seed 0)": ({"decoding": {"landmark_bonus": 0}}, [0]),
    }
    rows = [
        row(name, [speaker_figures(*describing(data, seed, **own)) for seed in seeds])
        for name, (own, seeds) in speakers.items()
    ]
    rows.append(row("People", [people()]))
    print_table(
        [
            "Speaker",
            "Sentence BLEU",
            "Corpus BLEU",
            "Followed",
            "Names a landmark",
            "Stray landmark",
            "Repeats a word",
        ],
        rows,
    )
    examples, texts, _ = describing(data)
    long = [(example, text) for example, text in zip(examples, texts, strict=True) if is_long(example)]
    shown = (
        ("".join(action.name[0] for action in example.world.trace(example.path).actions), text)
        for example, text in random.Random(0).sample(long, 10)
    )
    print_table(["Route", "The speaker says"], shown)


def table_5_2(data):
    rows = {
        "Bag of things": ("65", PAPER),
        "Walls only": ("65", {**PAPER, "observation": "walls"}),
        "No observation": ("58", {**PAPER, "observation": "none"}),
        "Bag, followed paragraphs only": ("68", {**PAPER, "corpus": "followed"}),
        "Bag, three networks (the thesis: ten)": ("66", {**PAPER, "actors": 3}),
    }
    table = (
        (name, printed, *cells([following(data, **BRIEF, **own)], "sentences", "paragraphs"))
        for name, (printed, own) in rows.items()
    )
    print_table(["Actor", "Printed", "Sentences", "Paragraphs"], table)


def table_5_3(data):
    def row(name, printed, own):
        examples, texts, _ = describing(data, judged=False, kind="speaker", **PAPER, **BRIEF, **own)
        scores = score_descriptions(texts, examples, None)
        bleus = scores["sentence_bleu"], lenient_bleu(texts, examples), scores["corpus_bleu"]
        return name, printed, *(f"{value:.3f}" for value in bleus)

    rows = [
        ("Bag of things", "0.385", {}),
        ("Walls only", "0.40", {"observation": "walls"}),
        ("No observation", "0.40", {"observation": "none"}),
        ("Bag, followed paragraphs only", "0.39", {"corpus": "followed"}),
    ]
    print_table(
        ["Speaker", "Printed", "Sentence BLEU", "Lenient", "Corpus BLEU"], (row(*one) for one in rows)
    )


def table_5_4(data):
    """On jelly, with one greedy speaker, as in the thesis."""
    fold = "jelly"
    world = split(data, fold)[1].worlds[0]
    routes = sa.random_routes(world, 200, legs=1)

    def row(name, printed, options):
        figures = speaker_figures(*describing(data, decoding=SINGLE, folds=[fold], **options))
        model = sa.load(trained(data, fold, **options)[0]).decoding(**GREEDY, min_confidence=0)
        texts = model.decoding(members=1).describe_all([route.poses for route in routes], world)
        taken = model.follow_all(texts, world, [route.poses[0] for route in routes])
        arrived = np.mean(arrivals(routes, taken))
        return (
            name,
            printed,
            f"{figures['sentence_bleu']:.3f} / {figures['lenient_sentence_bleu']:.3f}",
            f"{arrived:.2f}",
            *cells([figures], "followed", "names"),
        )

    printed = {
        ("success", 0): "0.39 / 0.59",
        ("likelihood", 0.25): "0.40 / 0.64",
        ("likelihood", 0.5): "0.37 / 0.66",
        ("success", 0.25): "0.395 / 0.62",
        ("success", 0.5): "0.395 / 0.66",
        ("success", 0.75): "0.39 / 0.67",
    }
    rows = [row("Before joint training", "0.37 / 0.56", {})]
    rows += [
        row(
            f"{reward if weight else 'no reward'}, λ = {weight}",
            figures,
            {"kind": "joint", "reward": reward, "reward_weight": weight},
        )
        for (reward, weight), figures in printed.items()
    ]
    print_table(
        [
            "Speaker",
            "Printed BLEU / success",
            "BLEU, strict / lenient",
            "Success",
            "Followed",
            "Names a landmark",
        ],
        rows,
    )


def table_5_7(data):
    printed = {"none": 28, "decoder": 31, "encoder": 27, "both": 30}
    rows = (
        (
            memory,
            figure,
            *cells([following(data, corpus="followed", memory=memory, **ONE, **BRIEF)], "paragraphs"),
        )
        for memory, figure in printed.items()
    )
    print_table(["Memory", "Printed", "Paragraphs"], rows)


def variants(data):
    jelly = {**ONE, "folds": ["jelly"]}
    rows = {
        "Three folds": {"decoding": SINGLE},
        "Three folds, with synonyms": {**ONE, "synonyms": True},
        "Jelly": jelly,
        "Jelly, Mandarin": {**jelly, "corpus": "mandarin"},
        "Jelly, relative start, which leaks": {**jelly, "corpus": "relative"},
        "Jelly, also the speaker's sentences, supervised": {
            **jelly,
            "speakers": 1,
            "synthetic": "supervised",
        },
        "Jelly, the same by reinforcement": {**jelly, "speakers": 1, "synthetic": "reinforce"},
    }
    table = (
        (name, *cells([following(data, **own)], "sentences", "paragraphs")) for name, own in rows.items()
    )
    print_table(["One network, greedy", "Sentences", "Paragraphs"], table)


def speed(data):
    model, examples = sa.load(trained(data, "jelly")[0]), split(data, "jelly")[1].examples
    world, texts = examples[0].world, [example.text for example in examples]
    routes = [world.trace(example.path) for example in examples]
    starts = [route.poses[0] for route in routes]
    model.follow(texts[0], world, starts[0])

    def rate(work, *arguments):
        return spread((len(texts) / timed(work, *arguments)[1] for _ in range(3)), 0)

    singly = [
        1000 * timed(model.follow, text, world, start)[1]
        for text, start in zip(texts[::5], starts[::5], strict=True)
    ]
    seconds = [trained(data, fold, seed)[1] for fold in FOLDS for seed in SEEDS]
    rows = [
        ("Training the default actor for a fold, CPU s", spread(seconds, 0)),
        ("Training one network for jelly, CPU s", spread([trained(data, "jelly", **ONE)[1]], 0)),
        (
            "Following in batch, one greedy network, sentences/s",
            rate(model.decoding(**SINGLE).follow_all, texts, world, starts),
        ),
        ("Following in batch, default, sentences/s", rate(model.follow_all, texts, world, starts)),
        ("Following one sentence, default, ms", spread(singly, 0)),
        (
            "Describing in batch, default, routes/s",
            rate(model.describe_all, [route.poses for route in routes], world),
        ),
    ]
    print_table(["Work", "Median (range)"], rows)


if __name__ == "__main__":
    on_sail = (
        actor,
        confidence,
        with_generated,
        speaker,
        speed,
        table_5_2,
        table_5_3,
        table_5_4,
        table_5_7,
        variants,
    )
    run_sections(*on_sail, own_maps, street_actor, street_speaker, street_speed)
