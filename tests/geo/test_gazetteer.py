import csv
import random
from collections import Counter

import pytest

from geotell.geo import gazetteer
from geotell.geo.gazetteer import world
from geotell.geo.names import find_country
from geotell.geo.point import Point, distance_km, point_in_disc


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("US", "USA|U.S.A.|the United States of America|United States (USA)"),
        ("GB", "UK|England|gbr"),
        ("NA", "NA|Namibia"),
        ("KR", "Korea, South|Republic of Korea|대한민국"),
        ("CI", "Côte d’Ivoire|Cote d'Ivoire|Ivory Coast"),
        ("CD", "Congo (Kinshasa)|DR Congo"),
        ("CG", "Congo|Republic of the Congo"),
        ("DE", "Deutschland|Allemagne"),
    ],
)
def test_a_country_under_its_many_names(code, names):
    assert {find_country(name).code for name in names.split("|")} == {code}


@pytest.mark.parametrize("text", ["", "Unknown", "N/A", "Europe"])
def test_what_is_no_place(text):
    assert find_country(text) is None
    assert gazetteer.find_cities(text) == []


@pytest.mark.parametrize(
    ("name", "country", "expected"),
    [
        ("paris", None, ("Paris", "FR")),
        ("Paris", "USA", ("Paris", "US")),
        ("Paris, Texas", None, ("Paris", "US")),
        ("Sao Paulo", "Unknown", ("São Paulo", "BR")),
        ("Bombay", None, ("Mumbai", "IN")),
        ("St. Petersburg", "Russia", ("Saint Petersburg", "RU")),
        ("Москва", None, ("Moscow", "RU")),
    ],
)
def test_the_likeliest_city_comes_first(name, country, expected):
    best = gazetteer.find_cities(name, country)[0]
    assert (best.name, best.country) == expected


def test_same_city():
    assert gazetteer.same_city("München", "Munich")
    assert gazetteer.same_city("Brooklyn", "New York")
    assert gazetteer.same_city("Little Snoring", "little snoring, Norfolk")
    assert not gazetteer.same_city("Yokohama", "Tokyo")
    assert not gazetteer.same_city("", "")


def test_boroughs_are_left_out_but_neighbouring_cities_are_not():
    names = {city.name for city in gazetteer.cities(min_population=1_000_000)}
    assert {"New York City", "Manila", "Quezon City", "Mosul", "Guadalajara"} <= names
    assert not {"Brooklyn", "Queens", "Manhattan", "Iztapalapa"} & names
    assert gazetteer.nearest_city(Point(40.65, -73.95)).name == "New York City"


@pytest.mark.parametrize(
    ("lat", "lon", "name"),
    [
        (33.99, -118.46, "Los Angeles"),
        (33.74, -118.29, "Los Angeles"),
        (52.52, 13.18, "Berlin"),
        (53.48, 10.22, "Hamburg"),
        (52.4, 13.06, "Potsdam"),
        (35.45, 139.64, "Yokohama"),
        (45.44, 12.33, "Venice"),
    ],
)
def test_a_position_is_named_after_its_city_and_not_its_district(lat, lon, name):
    assert gazetteer.nearest_city(Point(lat, lon)).name == name


def test_countries_at_the_edges_of_the_map():
    lats, lons = [-80, 66, -16.8, -21.1, -29.5, 43.2], [0, -175, 180, 55.5, 28.2, 4.8]
    assert gazetteer.countries_at(lats, lons) == ["AQ", "RU", "FJ", "RE", "LS", "FR"]
    assert gazetteer.countries_at([], []) == []


@pytest.mark.slow
def test_countries_agree_with_another_list_of_cities(shared_data):
    with (shared_data / "tables/worldcities.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    found = gazetteer.countries_at(*([float(row[axis]) for row in rows] for axis in ("lat", "lng")))
    assert sum(code == row["iso2"] for code, row in zip(found, rows, strict=True)) > 0.99 * len(
        rows
    )


@pytest.mark.parametrize(
    ("text", "places"),
    [
        ("NewYork2019_trip-münchen.jpg", ["New York City", "Munich"]),
        ("WELCOME TO SOUTH AFRICA", ["South Africa"]),
        ("欢迎来到北京市", ["Beijing"]),
        ("IMG_2041 Screenshot wedding photo with David", []),
        ("SALE: mobile orange, nice reading, best deal", []),
    ],
)
def test_places_named_in_text(text, places):
    assert gazetteer.places_named_in(text) == places


def test_the_world_has_named_outlines():
    names = {
        shape["properties"]["code"]: shape["properties"]["name"] for shape in world()["features"]
    }
    assert len(names) > 170 and names["NA"] == "Namibia"


@pytest.mark.parametrize("centre", [Point(0, 20), Point(-16.8, 180), Point(89.99, 0)])
def test_points_are_uniform_over_the_disc(centre):
    chance = random.Random(0)
    points = [point_in_disc(centre, 10, chance) for _ in range(4000)]
    rings_of_equal_area = Counter(int(4 * (distance_km(centre, p) / 10) ** 2) for p in points)
    assert [rings_of_equal_area[ring] for ring in range(5)] == pytest.approx(
        [1000] * 4 + [0], rel=0.1
    )
    assert sum((p.lon - centre.lon) % 360 < 180 for p in points) == pytest.approx(2000, rel=0.06)
