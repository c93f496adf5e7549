"""What a model answers: a route or a text, with how sure it is."""

from dataclasses import dataclass
from typing import Self

from speaker_actor.worlds.routes import Route, compass_point


@dataclass(frozen=True, eq=False)
class Followed(Route):
    """The route taken for a text. If the text was not understood, it stays at its start.

    Attributes:
        confidence: The probability that ``best_guess`` ends where the text means.
        reason: Why the text was not understood, or ``None``.
        best_guess: The likeliest route, understood or not.
        landmarks: The things on or beside that route which the text names.
    """

    confidence: float
    reason: str | None
    best_guess: Route
    unknown_words: list[str]
    landmarks: list[str]

    @property
    def understood(self) -> bool:
        return self.reason is None


class Description(str):
    """The text for a route. It is empty if no text was found that the model's own actors follow.

    Attributes:
        confidence: The actors' confidence in following it to the goal. ``None`` if the model has no actor.
        reason: Why it is empty, or ``None``.
        landmarks: The things that it names.
    """

    confidence: float | None
    reason: str | None
    landmarks: list[str]

    @classmethod
    def of(cls, text: str, confidence: float | None, reason: str | None, landmarks: list[str]) -> Self:
        description = cls(text)
        description.confidence = confidence
        description.reason = reason
        description.landmarks = landmarks
        return description

    def facing(self, heading: float) -> Self:
        """Return it after a sentence that says which way to face at the start."""
        text = f"face {compass_point(heading)}. {self}" if self else ""
        return self.of(text, self.confidence, self.reason, self.landmarks)

    @property
    def understood(self) -> bool:
        return self.reason is None
