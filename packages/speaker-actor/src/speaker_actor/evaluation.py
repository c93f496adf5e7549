"""Sentence and paragraph accuracy."""

from typing import Any

from rl_core import InputError
from speaker_actor.actor import Actor
from speaker_actor.corpus import Corpus, Example
from speaker_actor.world import UNKNOWN_HEADING, Pose, Route


def evaluate(actor: Actor, corpus: Corpus) -> dict[str, Any]:
    """Score an actor. An unknown start heading becomes 0°.

    A sentence is right if it ends at its path's last position and heading. A paragraph's sentences
    are followed one from where the other stopped; it is right if it ends at the last one's position.
    """
    examples, paragraphs = list(corpus.examples), corpus.paragraphs()
    if not examples:
        raise InputError("there is no sentence to evaluate on")
    routes = _follow(actor, examples, [_start(example) for example in examples])
    right = sum(
        _arrives(route.poses[-1], example.path[-1]) for route, example in zip(routes, examples, strict=True)
    )
    poses = [_start(sentences[0]) for sentences in paragraphs]
    for turn in range(max(map(len, paragraphs))):
        going = [index for index, sentences in enumerate(paragraphs) if turn < len(sentences)]
        walked = _follow(
            actor, [paragraphs[index][turn] for index in going], [poses[index] for index in going]
        )
        for index, route in zip(going, walked, strict=True):
            poses[index] = route.poses[-1]
    arrived = sum(
        pose[:2] == sentences[-1].path[-1][:2] for pose, sentences in zip(poses, paragraphs, strict=True)
    )
    return {
        "sentence_accuracy": right / len(examples),
        "paragraph_accuracy": arrived / len(paragraphs),
        "sentences": len(examples),
        "paragraphs": len(paragraphs),
        "training_sentences": actor.trained_on.get("sentences"),
        "maps_seen_in_training": [name for name in corpus.maps if name in actor.trained_on["maps"]],
    }


def _start(example: Example) -> Pose:
    return example.world.trace(example.path[:1]).poses[0]


def _arrives(pose: Pose, goal: Pose) -> bool:
    return pose[:2] == goal[:2] and goal[2] in (pose[2], UNKNOWN_HEADING)


def _follow(actor: Actor, examples: list[Example], starts: list[Pose]) -> list[Route]:
    routes: dict[int, Route] = {}
    for world in {example.world for example in examples}:
        indices = [index for index, example in enumerate(examples) if example.world is world]
        followed = actor.follow_all([examples[i].text for i in indices], world, [starts[i] for i in indices])
        routes.update(zip(indices, followed, strict=True))
    return [routes[index] for index in range(len(examples))]
