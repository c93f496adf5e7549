"""A model's answers for a corpus's sentences and paths, in batches on each map."""

from collections.abc import Sequence
from dataclasses import replace

from speaker_actor.data.corpus import Example
from speaker_actor.data.vocabulary import split_sentences
from speaker_actor.model import Model
from speaker_actor.worlds.protocol import rows_by_world
from speaker_actor.worlds.routes import Pose


def final_poses(actor: Model, paragraphs: Sequence[Sequence[Example]]) -> list[Pose]:
    """Return where the actor ends each paragraph, following each sentence from where the last one ended."""
    ends = {}
    for world, rows in rows_by_world([paragraph[0].world for paragraph in paragraphs]).items():
        texts = [_sentences_of(paragraphs[row]) for row in rows]
        starts = [world.possible_poses(paragraphs[row][0].path[0])[0] for row in rows]
        for row, route in zip(rows, actor.follow_sentences(texts, world, starts), strict=True):
            ends[row] = route.poses[-1]
    return [ends[row] for row in range(len(paragraphs))]


def _sentences_of(paragraph: Sequence[Example]) -> list[str]:
    return [sentence for example in paragraph for sentence in split_sentences(example.text)]


def followed(actor: Model, examples: Sequence[Example], texts: Sequence[str] | None = None) -> list[bool]:
    """Say whether the actor ends where each example does, given its own text or else one of ``texts``."""
    if texts is not None:
        examples = [replace(example, text=text) for example, text in zip(examples, texts, strict=True)]
    ends = final_poses(actor, [[example] for example in examples])
    return [example.ends_at(end) for example, end in zip(examples, ends, strict=True)]


def described(speaker: Model, examples: Sequence[Example]) -> list[str]:
    """Return the speaker's instruction for each example's path."""
    texts: dict[int, str] = {}
    for world, rows in rows_by_world([example.world for example in examples]).items():
        paths = [examples[row].path for row in rows]
        texts.update(zip(rows, speaker.describe_all(paths, world), strict=True))
    return [texts[row] for row in range(len(examples))]
