import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geotell.geo.coordinates import parse_latitude, parse_longitude, parse_point
from geotell.geo.point import Point, distance_km, geoscore


@pytest.mark.parametrize(
    "text",
    [
        "-22.56",
        " -22,56\u00a0",
        "−22.56",
        "– 22.56",
        "'-22.56",
        "\u200e-22.56",
        "-2.256E+01",
        "22.56° S",
        "22.56s",
        "S 22.56",
        "-22.56 S",
        "22.56 degrees south",
        "22°33'36\"S",
        "22° 33′ 36,0″ S",
        "22º33’36’’S",
        "22 deg 33' 36.00\" S",
        "22d33m36sS",
        "-22:33:36",
        "22 33 36 S",
        "S22°33.6'",
    ],
)
def test_spellings_of_one_latitude(text):
    assert parse_latitude(text) == pytest.approx(-22.56)


def test_the_sign_covers_the_minutes_of_zero_degrees():
    assert parse_longitude("-0°7'30\"") == -0.125


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("nan", "not a number"),
        ("1_0", "not a number"),
        ("48.856.614", "not a number"),
        ("48.5 2.3", "not a number"),
        ("91", "between -90 and 90"),
        ("12° E", "marked E"),
        ("-12° N", "both a minus and N"),
        ("12°75'", "minutes"),
    ],
)
def test_a_bad_latitude_gives_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_latitude(text)


@pytest.mark.parametrize(
    "text",
    [
        "-22.5,17.1",
        "(-22.5, 17.1)",
        "-22.5 17.1",
        "-22,5; 17,1",
        "-22,5, 17,1",
        "-22,5,17,1",
        "-22,5 17,1",
        "17.1°E 22.5°S",
        "S 22.5 E 17.1",
        "22.5S17.1E",
        "22°30'0\"S 17°6'0\"E",
        "22 30 0 S 17 6 0 E",
        "-22 30 17 6",
        "POINT (17.1 -22.5)",
        "geo:-22.5,17.1",
        "Latitude: -22.5, Longitude: 17.1",
        '{"lng": 17.1, "lat": -22.5}',
    ],
)
def test_spellings_of_one_point(text):
    point = parse_point(text)
    assert (point.lat, point.lon) == pytest.approx((-22.5, 17.1))


@pytest.mark.parametrize(
    ("text", "cause"),
    [("48,5,2", "more than one way"), ("48.5", "not a latitude and"), ("1 " * 9999, "too long")],
    ids=["ambiguous", "single", "long"],
)
def test_a_bad_point_gives_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_point(text)


@given(st.floats(-90, 90), st.floats(-180, 180))
def test_a_printed_point_reads_back(lat, lon):
    assert parse_point(f"{lat!r}, {lon!r}") == Point(lat, lon)


def test_the_metrics_take_pairs_and_arrays():
    paris, others = (48.86, 2.35), [(51.51, -0.13), (-48.86, -177.65), (48.86, 2.35)]
    each = [distance_km(Point(*paris), Point(*other)) for other in others]
    assert distance_km(paris, others[0]) == pytest.approx(each[0])
    assert type(distance_km(Point(*paris), others[0])) is float
    assert distance_km(paris, np.array(others)) == pytest.approx(each)
    assert distance_km([Point(*other) for other in others], [paris] * 3) == pytest.approx(each)
    assert geoscore(each) == pytest.approx([geoscore(km) for km in each])
    assert np.isnan(distance_km([(None, None)], paris)).all()
    with pytest.raises(ValueError, match="latitude"):
        distance_km((139.7, 35.7), paris)
