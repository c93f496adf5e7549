"""Streets and landmarks from an OpenStreetMap extract, in XML or PBF, through pyosmium."""

import os
from itertools import groupby
from statistics import fmean
from typing import Any

from rl_core import InputError
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.text import read_bytes
from speaker_actor.data.ways import Ways, is_walkable
from speaker_actor.worlds.landmarks import KIND_TAGS, KIND_VALUES, Landmark, is_landmark, kinds_in, name_in
from speaker_actor.worlds.streets import Streets


def read_streets(path: StrPath) -> Streets:
    """Read the walkable ways, and the nodes and outlines that are landmarks. Nodes keep their ids."""
    try:
        import osmium
    except ImportError as error:
        raise InputError("reading OpenStreetMap needs the extra osm: pip install osmium", path) from error

    source = osmium.io.FileBuffer(read_bytes(path), "pbf" if ".pbf" in os.fspath(path).lower() else "osm")
    # Overpass lists ways before their nodes, so the nodes have a pass of their own.
    locations = _Locations(osmium)
    ways = Ways()
    landmarks = []
    try:
        locations.read(source)
        has_a_tag = osmium.filter.KeyFilter("name", *KIND_TAGS, *KIND_VALUES)
        for element in osmium.FileProcessor(source, osmium.osm.NODE | osmium.osm.WAY).with_filter(has_a_tag):
            tags = dict(element.tags)
            nodes = (
                [node.ref for node in element.nodes] if isinstance(element, osmium.osm.Way) else [element.id]
            )
            places = list(map(locations.get, nodes))
            if len(nodes) > 1 and is_walkable(tags):
                # A way that leaves the extract and comes back is two streets.
                for is_inside, run in groupby(places, key=bool):
                    ways.add(name_in(tags), filter(None, run) if is_inside else [])
            elif is_landmark(tags) and nodes[:1] == nodes[-1:] and (outline := set(filter(None, places))):
                centre = fmean(place[1] for place in outline), fmean(place[2] for place in outline)
                landmarks.append(Landmark(*centre, name_in(tags), kinds_in(tags)))
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise InputError(f"not an OpenStreetMap extract: {error}", path) from error
    return ways.streets(path, landmarks)


class _Locations:
    """Where each node is. osmium's table holds no negative ids, which editors give to new nodes."""

    def __init__(self, osmium: Any) -> None:
        self._osmium = osmium
        self._table = osmium.index.create_map("sparse_mem_map")
        self._of_new_nodes: dict[int, Any] | None = None

    def read(self, source: Any) -> None:
        self._source = source
        with self._osmium.io.Reader(source, self._osmium.osm.NODE) as reader:
            self._osmium.apply(reader, self._osmium.NodeLocationsForWays(self._table))

    def get(self, node: int) -> tuple[int, float, float] | None:
        """Return a node with its latitude and longitude, or ``None`` if the extract lacks it."""
        try:
            location = self._table.get(node) if node >= 0 else self._new_nodes()[node]
        except KeyError:
            return None
        return node, location.lat, location.lon

    def _new_nodes(self) -> dict[int, Any]:
        if self._of_new_nodes is None:
            nodes = self._osmium.FileProcessor(self._source, self._osmium.osm.NODE)
            self._of_new_nodes = {node.id: node.location for node in nodes if node.id < 0}
        return self._of_new_nodes
