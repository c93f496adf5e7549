"""The ``speaker-actor`` command."""

from speaker_actor.cli.commands import app, main

__all__ = ["app", "main"]
