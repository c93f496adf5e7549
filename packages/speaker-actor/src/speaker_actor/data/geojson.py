"""Streets and landmarks from GeoJSON (RFC 7946), and routes as GeoJSON. Its positions put longitude first."""

from collections.abc import Collection
from statistics import fmean
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from rl_core import InputError
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.text import read_text
from speaker_actor.data.ways import Ways, is_walkable
from speaker_actor.worlds.landmarks import Landmark, is_landmark, kinds_in, name_in
from speaker_actor.worlds.routes import Route
from speaker_actor.worlds.streets import Streets

_Position = Annotated[list[float], Meta(min_length=2)]
_Line = list[_Position]


class Point(Struct, tag=True):
    coordinates: _Position


class MultiPoint(Struct, tag=True):
    coordinates: _Line


class LineString(Struct, tag=True):
    coordinates: _Line


class MultiLineString(Struct, tag=True):
    coordinates: list[_Line]


class Polygon(Struct, tag=True):
    coordinates: list[_Line]


class MultiPolygon(Struct, tag=True):
    coordinates: list[list[_Line]]


class GeometryCollection(Struct, tag=True):
    pass


class _Feature(Struct):
    geometry: (
        Point | MultiPoint | LineString | MultiLineString | Polygon | MultiPolygon | GeometryCollection | None
    )
    properties: dict[str, Any] | None = None

    @property
    def tags(self) -> dict[str, Any]:
        """Its properties. Some exporters keep OpenStreetMap's tags in an object of their own."""
        properties = {
            key.lower(): value for key, value in (self.properties or {}).items() if value is not None
        }
        nested = properties.get("tags")
        return properties | nested if isinstance(nested, dict) else properties

    def lines(self) -> list[_Line]:
        if isinstance(self.geometry, LineString):
            return [self.geometry.coordinates]
        return self.geometry.coordinates if isinstance(self.geometry, MultiLineString) else []

    def outlines(self) -> list[_Line]:
        """Return the positions of each of its points or areas."""
        match self.geometry:
            case Point(position):
                return [[position]]
            case MultiPoint(positions):
                return [[position] for position in positions]
            case Polygon(rings):
                return [ring[1:] for ring in rings[:1]]
            case MultiPolygon(polygons):
                return [ring[1:] for rings in polygons for ring in rings[:1]]
        return []


class _Collection(Struct):
    features: list[_Feature]


def _features(path: StrPath, encoding: str | None) -> list[_Feature]:
    try:
        return msgspec.json.decode(read_text(path, encoding), type=_Collection).features
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"not a GeoJSON FeatureCollection: {error}", path) from error


def _landmarks(features: list[_Feature]) -> list[Landmark]:
    landmarks = []
    for feature in features:
        tags = feature.tags
        if is_landmark(tags):
            for outline in filter(None, feature.outlines()):
                latitude = fmean(position[1] for position in outline)
                longitude = fmean(position[0] for position in outline)
                landmarks.append(Landmark(latitude, longitude, name_in(tags), kinds_in(tags)))
    return landmarks


def read_landmarks(path: StrPath, encoding: str | None = None) -> list[Landmark]:
    """Return the points and areas that have a name or a kind."""
    return _landmarks(_features(path, encoding))


def read_streets(path: StrPath, encoding: str | None = None) -> Streets:
    """Read lines as streets, which join where they share a position. Nodes count from 0, as they come."""
    features = _features(path, encoding)
    lines = [(feature.tags, line) for feature in features for line in feature.lines()]
    # In an export from OpenStreetMap, the lines without this tag are rivers, rails and borders.
    has_highways = any("highway" in tags for tags, _ in lines)
    ways = Ways()
    numbers: dict[tuple[float, float], int] = {}
    for tags, line in lines:
        if is_walkable(tags) or not has_highways:
            places = [(round(position[1], 7), round(position[0], 7)) for position in line]
            ways.add(name_in(tags), [(numbers.setdefault(place, len(numbers)), *place) for place in places])
    return ways.streets(path, _landmarks(features))


def route_as_geojson(
    world: Streets, route: Route, named: Collection[str] = (), **properties: object
) -> dict[str, Any]:
    """Return a FeatureCollection: the route, with these properties, and a point for each named landmark."""
    line = [[longitude, latitude] for latitude, longitude in world.coordinates_of(route)]
    features = [
        _feature("LineString", line, properties) if line[1:] else _feature("Point", line[0], properties)
    ]
    for thing, landmark in world.landmarks_along(route, named):
        own = {"name": landmark.name, "kinds": list(landmark.kinds), "called": world.names_of(thing)[0]}
        features.append(_feature("Point", [landmark.longitude, landmark.latitude], own))
    return {"type": "FeatureCollection", "features": features}


def _feature(shape: str, coordinates: object, properties: object) -> dict[str, object]:
    return {
        "type": "Feature",
        "geometry": {"type": shape, "coordinates": coordinates},
        "properties": properties,
    }
