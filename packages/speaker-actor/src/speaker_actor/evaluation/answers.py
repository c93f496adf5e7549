"""A model's answers for a corpus's sentences and paths, in batches on each map."""

from collections.abc import Sequence
from dataclasses import replace

from speaker_actor.answers import Description, Followed
from speaker_actor.data.corpus import Example
from speaker_actor.model import Model
from speaker_actor.worlds.protocol import rows_by_world


def follow_paragraphs(actor: Model, paragraphs: Sequence[Sequence[Example]]) -> list[Followed]:
    """Return the actor's answer to each paragraph, following each text from where the last one ended."""
    answers: dict[int, Followed] = {}
    for world, rows in rows_by_world([paragraph[0].world for paragraph in paragraphs]).items():
        texts = [[example.text for example in paragraphs[row]] for row in rows]
        starts = [world.possible_poses(paragraphs[row][0].path[0])[0] for row in rows]
        answers.update(zip(rows, actor.follow_sentences(texts, world, starts), strict=True))
    return [answers[row] for row in range(len(paragraphs))]


def followed(actor: Model, examples: Sequence[Example], texts: Sequence[str] | None = None) -> list[bool]:
    """Say whether the actor's best guess ends where each example does, given its text or one of ``texts``."""
    if texts is not None:
        examples = [replace(example, text=text) for example, text in zip(examples, texts, strict=True)]
    answers = iter(follow_paragraphs(actor, [[example] for example in examples if example.text]))
    return [bool(own.text) and own.ends_at(next(answers).best_guess.poses[-1]) for own in examples]


def described(speaker: Model, examples: Sequence[Example]) -> list[Description]:
    """Return the speaker's instruction for each example's path."""
    texts: dict[int, Description] = {}
    for world, rows in rows_by_world([example.world for example in examples]).items():
        paths = [examples[row].path for row in rows]
        texts.update(zip(rows, speaker.describe_all(paths, world), strict=True))
    return [texts[row] for row in range(len(examples))]
