"""A folder of streets: ``nodes.csv``, ``links.csv``, ``landmarks.geojson``, and directions as JSON Lines."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from rl_core import InputError
from rl_core.runtime.errors import StrPath, at_line
from rl_core.runtime.files.tables import Records, column_key
from rl_core.runtime.files.text import Lines, read_json_lines
from speaker_actor.data.corpus import Corpus, checked_example
from speaker_actor.data.geojson import read_landmarks
from speaker_actor.data.json_records import DirectionsRecord, as_text, read_record
from speaker_actor.worlds.landmarks import name_in
from speaker_actor.worlds.streets import NodeId, Streets

# Other names by which people head these columns.
_COLUMN_NAMES = {
    "id": "node",
    "latitude": "lat",
    "longitude": "lon",
    "lng": "lon",
    "source": "from",
    "target": "to",
    "street": "name",
}
_MOST_TITLE_ROWS = 10
# Some tools write 3.0 for 3. An id with a leading zero stays text.
_WHOLE_NUMBER = re.compile(r"(0|[1-9][0-9]{0,17})(\.0+)?")


def find_file(folder: StrPath, name: str) -> Path | None:
    """Return a folder's file of this name, which may have a further suffix for its compression."""
    paths = [Path(folder) / f"{name}{suffix}" for suffix in ("", ".gz", ".bz2", ".xz", ".zst")]
    return next(filter(Path.is_file, paths), None)


def _needed_file(folder: StrPath, name: str) -> Path:
    path = find_file(folder, name)
    if path is None:
        raise InputError(f"there is no {name} in it", folder)
    return path


def _rows(path: Path, needed: Sequence[str], encoding: str | None) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row's line and cells. The header is the first row that has the needed columns."""
    records = iter(Records(Lines(path, encoding, live=False)))
    for _, (_, cells) in zip(range(_MOST_TITLE_ROWS), records, strict=False):
        header = [_COLUMN_NAMES.get(column_key(cell), column_key(cell)) for cell in cells]
        if set(needed) <= set(header):
            break
    else:
        raise InputError(f"it needs a header with the columns {', '.join(needed)}", path)
    for line, cells in records:
        row = dict(zip(header, map(str.strip, cells), strict=False))
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError("the row has more cells than the header", path, line)
        for name in needed:
            if not row.get(name):
                raise InputError(f"the row has no {name}", path, line)
        yield line, row


def read_streets(folder: StrPath, encoding: str | None = None) -> Streets:
    """Read a folder's streets. The map is named after the folder."""
    path = _needed_file(folder, "nodes.csv")
    numbers: dict[NodeId, int] = {}
    coordinates: list[list[float]] = []
    for line, row in _rows(path, ("node", "lat", "lon"), encoding):
        try:
            # Degrees are never thousands, so a comma can only be the decimal sign.
            place = [float(row[name].replace(",", ".").replace("−", "-")) for name in ("lat", "lon")]
        except ValueError as error:
            raise InputError(
                f"{row['lat']!r:.20}, {row['lon']!r:.20} is not in degrees", path, line
            ) from error
        number = numbers.setdefault(_node_id(row["node"]), len(coordinates))
        if number == len(coordinates):
            coordinates.append(place)
        elif coordinates[number] != place:
            raise InputError(f"the node {row['node']} is listed twice, at different places", path, line)

    path = _needed_file(folder, "links.csv")
    links = []
    street_names = []
    for line, row in _rows(path, ("from", "to"), encoding):
        ends = [_node_id(row["from"]), _node_id(row["to"])]
        for end in ends:
            if end not in numbers:
                raise InputError(f"nodes.csv has no node {end}", path, line)
        links.append([numbers[end] for end in ends])
        street_names.append(name_in(row))

    landmark_file = find_file(folder, "landmarks.geojson")
    landmarks = [] if landmark_file is None else read_landmarks(landmark_file, encoding)
    try:
        return Streets(
            Path(folder).resolve().name, list(numbers), coordinates, links, landmarks, street_names
        )
    except InputError as error:
        raise InputError(str(error), folder) from error


def _node_id(cell: str) -> NodeId:
    match = _WHOLE_NUMBER.fullmatch(cell)
    return cell if match is None else int(match[1])


def read_directions(folder: StrPath, name: str, encoding: str | None = None) -> Corpus:
    """Read a folder's streets and one of its files of directions, checking every route on the map."""
    path = find_file(folder, f"{name}.jsonl") or _needed_file(
        folder, name if "." in name else f"{name}.jsonl"
    )
    world = read_streets(folder, encoding)
    examples = []
    for line, value in read_json_lines(Lines(path, encoding)):
        if value is not None:
            with at_line(path, line):
                record = read_record(value, DirectionsRecord, "a line of directions")
                route = world.route_through(record.nodes, record.heading)
                examples.append(checked_example(as_text(record.text), world, route.poses, str(line)))
    if not examples:
        raise InputError("there are no directions in it", path)
    return Corpus(examples)
