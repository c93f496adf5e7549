"""Following or describing each line of a file."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.text import Lines
from speaker_actor.data.json_lines import Request, Verb, read_requests
from speaker_actor.worlds.grid import World
from speaker_actor.worlds.protocol import rows_by_world
from speaker_actor.worlds.routes import Route

if TYPE_CHECKING:
    from speaker_actor.model import Model

# A JSON object to be printed.
Answer = dict[str, object]
_BATCH_SIZE = 2048


def route_as_json(route: Route) -> Answer:
    return {"actions": [action.name for action in route.actions], "poses": route.poses}


def answer_file(
    model: "Model", verb: Verb, path: StrPath, default: World, encoding: str | None = None
) -> Iterator[Answer]:
    """Yield the answer to each request, in order. On a pipe, a batch ends when the input pauses."""
    lines = Lines(path, encoding)
    answer_all = _follow_all if verb == "follow" else _describe_all
    for batch in lines.batches(read_requests(lines, verb, default), _BATCH_SIZE):
        requests = [request for request in batch if request is not None]
        answers: dict[int, Answer] = {}
        for rows in rows_by_world([request.world for request in requests]).values():
            answers.update(zip(rows, answer_all(model, [requests[row] for row in rows]), strict=True))
        for row, request in enumerate(requests):
            yield {"line": request.line, **answers[row]}


def _follow_all(model: "Model", requests: list[Request]) -> list[Answer]:
    """Answer requests that are all on one map."""
    texts = [request.text for request in requests]
    routes = model.follow_all(texts, requests[0].world, [request.path[0] for request in requests])
    return [
        {**route_as_json(route), "unknown_words": model.unknown_words(text)}
        for route, text in zip(routes, texts, strict=True)
    ]


def _describe_all(model: "Model", requests: list[Request]) -> list[Answer]:
    """Answer requests that are all on one map."""
    texts = model.describe_all([request.path for request in requests], requests[0].world)
    return [{"text": text} for text in texts]
