"""Reads a position from a table's row, whether it is in two columns or in one."""

from collections.abc import Iterable
from dataclasses import dataclass

from geotell.geo.coordinates import parse_latitude, parse_longitude, parse_point
from geotell.geo.point import Point
from geotell.support.errors import InputError
from geotell.tables.columns import LONGITUDE_FIRST, TRUTH, PositionRoles, heading_key
from geotell.tables.reader import Column, Row, Table


@dataclass(frozen=True, slots=True)
class PositionColumns:
    """Latitude and longitude, or one column that holds both."""

    columns: tuple[Column] | tuple[Column, Column]

    def read(self, row: Row) -> Point:
        """Raises a `ValueError` that gives the cause."""
        if len(self.columns) == 2:
            lat, lon = self.columns
            return Point(parse_latitude(row[lat]), parse_longitude(row[lon]))
        (both,) = self.columns
        if not row[both]:
            raise ValueError("the position is empty")
        return parse_point(row[both], longitude_first=heading_key(both.heading) in LONGITUDE_FIRST)

    def is_empty(self, row: Row) -> bool:
        return not any(row[column] for column in self.columns)

    def swapped(self) -> "PositionColumns":
        if len(self.columns) == 2:
            return PositionColumns((self.columns[1], self.columns[0]))
        return self

    def fits(self, rows: Iterable[Row]) -> bool:
        """Whether every row has a position in these columns."""
        try:
            return all(self.read(row) for row in rows)
        except ValueError:
            return False


def find_position(table: Table, roles: PositionRoles = TRUTH) -> PositionColumns | None:
    """None if the table has no position. Half of one is an `InputError`."""
    if roles.both.name in table.chosen:
        return PositionColumns((table.require(roles.both),))
    lat, lon = table.find(roles.lat), table.find(roles.lon)
    if lat and lon:
        return PositionColumns((lat, lon))
    if both := table.find(roles.both):
        return PositionColumns((both,))
    if lat or lon:
        raise table.missing(roles.lon if lat else roles.lat)
    return None


def require_position(table: Table, roles: PositionRoles = TRUTH) -> PositionColumns:
    """As `find_position`, but a table without one is an `InputError`."""
    position = find_position(table, roles)
    if position is None:
        raise table.missing(roles.lat)
    return position


def position_in(table: Table, row: Row, position: PositionColumns) -> Point:
    """The row's position, or an `InputError` with the file, the row and the cause."""
    try:
        return position.read(row)
    except ValueError as error:
        message = f"{table.where(row)}: {error}."
    if position.swapped().fits([row]):
        lat, lon = (column.heading for column in position.swapped().columns)
        message += (
            " Latitude and longitude may be swapped. If they are in every row, add "
            f"--column 'lat={lat}' --column 'lon={lon}'."
        )
    raise InputError(message)
