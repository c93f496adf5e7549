"""Following or describing each line of a file."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.text import Lines
from speaker_actor.answers import Description, Followed
from speaker_actor.data.json_lines import Map, Request, Verb, read_requests
from speaker_actor.worlds.grid import World
from speaker_actor.worlds.protocol import rows_by_world
from speaker_actor.worlds.routes import Route

if TYPE_CHECKING:
    from speaker_actor.model import Model

# A JSON object to be printed.
Answer = dict[str, object]
_BATCH_SIZE = 2048


def route_as_json(world: Map, route: Route) -> Answer:
    if isinstance(world, World):
        return {"actions": [action.name for action in route.actions], "poses": route.poses}
    return {"nodes": world.nodes_of(route), "end": world.coordinates_of(route)[-1]}


def _verdict(answer: Followed | Description) -> Answer:
    verdict: Answer = {"confidence": answer.confidence, "understood": answer.understood}
    return verdict if answer.understood else verdict | {"reason": answer.reason}


def followed_as_json(world: Map, answer: Followed) -> Answer:
    return {**route_as_json(world, answer), **_verdict(answer), "unknown_words": answer.unknown_words}


def description_as_json(description: Description) -> Answer:
    return {"text": str(description), **_verdict(description), "landmarks": description.landmarks}


def answer_file(
    model: "Model", verb: Verb, path: StrPath, default: Map, encoding: str | None = None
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
    answers = model.follow_all(texts, requests[0].world, [request.path[0] for request in requests])
    return [followed_as_json(requests[0].world, answer) for answer in answers]


def _describe_all(model: "Model", requests: list[Request]) -> list[Answer]:
    """Answer requests that are all on one map."""
    world = requests[0].world
    texts = model.describe_all([request.path for request in requests], world)
    return [
        description_as_json(text if request.has_heading else text.facing(world.look(request.path[0]).heading))
        for request, text in zip(requests, texts, strict=True)
    ]
