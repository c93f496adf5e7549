"""The ``speaker-actor`` command."""

from speaker_actor.cli.commands import main

__all__ = ["main"]
