"""Following or describing each line of a file."""

from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any

from rl_core.runtime.errors import StrPath
from speaker_actor.json_lines import read_requests
from speaker_actor.model import Model
from speaker_actor.world import Route, World

_BATCH = 2048


def route_results(route: Route) -> dict[str, Any]:
    return {"actions": [action.name for action in route.actions], "poses": route.poses}


def answer_file(
    model: Model, verb: str, path: StrPath, default: World, encoding: str | None = None
) -> Iterator[dict[str, Any]]:
    """Yield the result of ``follow`` or ``describe`` for each request, in order."""
    requests = read_requests(path, verb, default, encoding)
    while batch := list(islice(requests, _BATCH)):
        answers: dict[int, dict[str, Any]] = {}
        for world, group in groupby(
            sorted(batch, key=lambda request: id(request[1])), lambda request: request[1]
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
