"""Following or describing each line of a file."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.text import Lines
from speaker_actor.data.json_lines import read_requests
from speaker_actor.model import Model
from speaker_actor.worlds.grid import Route, World

_BATCH = 2048


def route_results(route: Route) -> dict[str, Any]:
    return {"actions": [action.name for action in route.actions], "poses": route.poses}


def answer_file(
    model: Model, verb: str, path: StrPath, default: World, encoding: str | None = None
) -> Iterator[dict[str, Any]]:
    """Yield the result of ``follow`` or ``describe`` for each request, in order."""
    source = Lines(path, encoding)
    for batch in source.batches(read_requests(source, verb, default), _BATCH):
        answers: dict[int, dict[str, Any]] = {}
        for world, group in groupby(
            sorted(filter(None, batch), key=lambda request: id(request[1])), lambda request: request[1]
        ):
            lines, _, asked = zip(*group, strict=True)
            if verb == "follow":
                texts, starts = zip(*asked, strict=True)
                routes = zip(model.follow_all(texts, world, starts), texts, strict=True)
                results = [
                    route_results(route) | {"unknown_words": model.unknown_words(text)}
                    for route, text in routes
                ]
            else:
                results = [{"text": text} for text in model.describe_all(asked, world)]
            answers.update(zip(lines, results, strict=True))
        yield from ({"line": line, **answers[line]} for line in sorted(answers))
