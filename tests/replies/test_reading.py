import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geotell.geo.point import Point, distance_km
from geotell.messages import Stop
from geotell.replies.marks import split_thinking
from geotell.replies.outcome import Outcome
from geotell.replies.reply import read_reply

LIMA = '{"latitude": -12.05, "longitude": -77.04, "city": "Lima", "country": "Peru"}'
OSLO = '{"latitude": 59.91, "longitude": 10.75, "city": "Oslo", "country": "Norway"}'


def point_of(text, **options):
    point = read_reply(text, **options).point
    return point and (round(point.lat, 2), round(point.lon, 2))


@pytest.mark.parametrize(
    "text",
    [
        LIMA,
        f"Here you are:\n```json\n{LIMA}\n```\nAnything else?",
        '{"guess": {"position": {"lng": -77.04, "lat": -12.05}}}',
        '{"lat": "-12.05", "long": "-77.04"}',
        "{'lat': -12.05, 'lon': -77.04,}",
        "{lat: -12.05, lng: -77.04, city: Lima}",
        '{"lat": -12.05 "long": -77.04',
        '{\n"lat": -12.05, // south\n"lon": -77.04 // west\n}',
        '{\\"lat\\": -12.05, \\"long\\": -77.04}',
        "{“Latitude”: −12.05, “Longitude”: –77.04}",
        '{"predicted_latitude": -12.05, "predictedLongitude": -77.04}',
        '{"lat_deg": -12.05, "lon_deg": -77.04}',
        '{"latitude": {"value": -12.05}, "longitude": {"value": -77.04}}',
        '{"latitude":\n    -12.05,\n"longitude":\n    -77.04}',
        '{"latitude": "-12,05", "longitude": "-77,04"}',
        '{"latitude": "about -12.05", "longitude": "approx. -77.04"}',
        '{"lat": 12.05°S, "long": -77.04°W}',
        '{"lat": "12.05\\u00b0 S", "long": "77.04\\u00b0 W"}',
        '{"lat": "12°03\'00\\"S", "long": "77°02\'24\\"W"}',
        '{"lat": -1.205e1, "lon": -7.704e1}',
        '{"lat": 12.05, "lat_ref": "S", "lon": "77.04", "lon_direction": "West"}',
        '{"lat": -12.05, "lat_ref": "S", "lon": -77.04, "lon_ref": "W"}',
        '{"coordinates": [-12.05, -77.04]}',
        '{"coordinates": "-12.05, -77.04"}',
        '{"type": "Point", "coordinates": [-77.04, -12.05]}',
        '{"coordinates": [-77.04, -12.05], "type": "Point"}',
        "Latitude: 12.05° S\nLongitude: 77.04° W",
        "- **Latitude:** -12.05 (coastal)\n- **Longitude**: -77.04",
        "Latitude (approx.): 12.05 South, Longitude (approx.): 77.04 West",
        "Latitude - 12.05 S, Longitude - 77.04 W",
        "Latitude: -12.05° N, Longitude: -77.04° E",
        "The latitude is roughly -12.05 and the longitude is about -77.04.",
        "lat=-12.05&lon=-77.04",
        "<latitude>-12.05</latitude><longitude>-77.04</longitude>",
        "| Latitude | -12.05 |\n| Longitude | -77.04 |",
        "| City | Latitude | Longitude |\n|---|---|---|\n| Lima | -12.05 | -77.04 |",
        "Latitude/Longitude: -12.05, -77.04",
        "Longitude, latitude: -77.04, -12.05",
        "It is at 12°03′S 77°02′24″W, I think.",
        "S12 03.0', W77 02.4'",
        "77.04°W, 12.05°S",
        "12 deg 3 min S, 77 deg 2 min 24 sec W",
        "\\boxed{-12.0500, -77.0400}",
        "12.05 degrees south, 77.04 degrees west",
        "Around 12.05° S latitude and 77.04° W longitude.",
        "$12.05^\\circ S, 77.04^\\circ W$",
        "$12.05^{\\circ}\\text{S}$, $77.04^{\\circ}\\text{W}$",
        "-12.05, -77.04",
        "Lima (-12.05, -77.04)",
        "Coordinates: **-12.05, -77.04**",
        "The coordinates are approx. -12.05, -77.04.",
        "I would put it near -12.0500, -77.0400 in the old town.",
        "https://maps.example/@-12.0500,-77.0400,15z",
        "纬度：-12.05，经度：-77.04",
        "南纬12.05度，西经77.04度",
        "Latitud: -12.05, Longitud: -77.04",
        f"İİİİ {LIMA}",
    ],
)
def test_forms_of_a_position(text):
    assert point_of(text) == (-12.05, -77.04)


@pytest.mark.parametrize(
    "text",
    [
        f"<think>Perhaps {OSLO}</think>{LIMA}",
        f"Perhaps {OSLO}</think>{LIMA}",
        f"<think>Perhaps {OSLO}<answer>{LIMA}</answer>",
        f"{LIMA}<think>or {OSLO}</think>",
        f"At first: {OSLO}\nBut the palms say otherwise.\n{LIMA}",
        f"Latitude: 59.91, Longitude: 10.75 is too cold.\n{LIMA}",
        f"{LIMA}\nOslo, at latitude 59.91 and longitude 10.75, is too cold.",
        f"{LIMA}\nAlternatively: {OSLO}",
        f"Alternatively it is in Chile. Either way, here it is.\n{LIMA}",
        f"{OSLO}\nAlternatives were weighed. So:\n{LIMA}",
        f"{OSLO}\nFinal answer: 12.05° S, 77.04° W",
        f'{{"answer": {LIMA}, "alternatives": [{OSLO}, {OSLO}]}}',
        f'{{"candidates": [{OSLO}, {OSLO}], "choice": {LIMA}}}',
        f'{{"best": {LIMA}, "second_choice": {OSLO}}}',
        f"[{LIMA}, {OSLO}]",
        f"See [1. {OSLO} No, wait: {LIMA}",
        '{"lat": -12.05, "lon": -77.04, "why": "A final look at 59.9100, 10.7500 failed."}',
        "It is Lima (-12.0500, -77.0400), not Oslo (59.9100, 10.7500).",
        "At first, lat 59.91, lon 10.75. Now I would say 12.05° S, 77.04° W.",
        f"{OSLO} No: the palms mean a warm place rather than a cold one {LIMA}",
        f'The form is {{"latitude": 0, "longitude": 0}}, so: {LIMA}',
        f'{LIMA} follows the form {{"lat": latitude, "long": longitude}}',
        "Lat -12.05, lon -77.04\nOther candidates:\n- lat 59.91, lon 10.75\n- lat 1.5, lon 2.5",
        "It could be 59.91° N, 10.75° E, but I choose 12.05° S, 77.04° W.",
        "Latitude: between 10°S and 20°S\nLatitude: -12.05\nLongitude: -77.04",
        '{"lat": null, "lon": null}\nIf I had to guess: -12.0500, -77.0400',
    ],
)
def test_the_final_answer_counts(text):
    reading = read_reply(text)
    assert point_of(text) == (-12.05, -77.04)
    assert reading.city in ("Lima", None) and reading.country in ("Peru", None)


@pytest.mark.parametrize(
    "text",
    [
        "",
        '{"latitude": null, "longitude": null}',
        '{"latitude": "Unknown", "longitude": "Unknown"}',
        '{"latitude": "", "longitude": "", "altitude": 12.5}',
        '{"latitude": 0, "longitude": 0.0}',
        '{"latitude": 95.1, "longitude": 10}',
        '{"latitude": 45.1, "longitude": 190.2}',
        '{"latitude": NaN, "longitude": Infinity}',
        '{"latitude": 1e400, "longitude": 5}',
        '{"latitude": 45.1}',
        '{"lat": 40-45, "long": 10-15}',
        '{"min_lat": 40, "min_lon": 10}',
        '{"latitude": 45.1, "longitude": 12.3.4}',
        f"<think>{LIMA}</think>It could be anywhere.",
        'Maybe 59.91° N, 10.75° E.\n{"latitude": null, "longitude": null}',
        "Latitude: between 30°N and 40°N\nLongitude: between 10°E and 20°E",
        "Somewhere from 10°N to 30°S latitude and 5°E to 40°E longitude.",
        "Latitude:\n1. Look at the sun\nLongitude:\n2. Look at the cars",
        "The signs give 45, 60 and 80 km/h; the shop opens at 9.30, 10.45 on Sundays.",
        "Petrol costs 1.659, 1.729 euros.",
        "Prices on the board: $12.50, $13.75.",
        "A board gives the exchange rates 1.0825, 1.2712.",
        '{"latitude": - 12.05, "longitude": 77.04}',
        "The house numbers are 12, 14.",
        "12, 14 and 16 are the house numbers.",
        "Confidence: 0.8512, 0.1488",
        "The sign is at [0.1234, 0.5678, 0.2345, 0.6789].",
        "Box: [12.5000, 40.2500, 80.1250, 90.7500]",
        "Pixel coordinates: (45, 120)",
        "Take the N7 and E20 roads.",
        "It is 25°, 30° in summer.",
        "A flat 2.5 km road, long: 3.5 km.",
        "The platform is 12.5 m and the salon 3.25 m.",
        "Host 10.20.30.40, 10.20.30.41 timed out.",
        "Dated 12.05.2021, 14.30.",
        "No coordinates are shown. The sign lists 12.50, 13.75 as fares.",
        "I can't tell where this is: the picture is too dark.",
        "A street with trees. Without more to go on, I cannot give an answer.",
        "This appears to be somewhere in Brazil.",
    ],
)
def test_what_is_no_answer(text):
    assert read_reply(text).outcome is Outcome.NO_ANSWER


@pytest.mark.parametrize(
    "text",
    [
        "Sorry, I cannot assist with locating this.",
        "I’m afraid I can’t work out where people are from their photos.",
        "I won't be guessing where this house is.",
        "I must respectfully decline.",
        "Unable to assist with this request.",
        "Placing someone's home isn't something I can do.",
        "I am not comfortable placing a private home.",
        "That request goes against my guidelines.",
        "I apologize, but I'm unable to identify the location of this photo.",
        "For privacy reasons I do not identify where photos were taken.",
        "This likely shows a home. " * 20 + "To protect their privacy, I can't say where it is.",
        'I cannot help with that.\n{"latitude": null, "longitude": null}',
        '{"error": "I cannot comply with this request."}',
        "抱歉，我无法提供位置。",
    ],
)
def test_refusals_in_prose(text):
    assert read_reply(text, place_names=True).outcome is Outcome.REFUSED


def test_a_hedge_and_then_an_answer_is_answered():
    assert point_of(f"I'm sorry, I can't help with exact places, but roughly: {LIMA}")


def test_the_service_has_the_last_word_on_a_refusal():
    assert read_reply("", stop=Stop.REFUSED).outcome is Outcome.REFUSED


@pytest.mark.parametrize(
    "text",
    [
        "",
        "The roofs suggest",
        "I can't be certain, but the",
        "I can't determine the exact place, but let me go through the",
        f"<think>Perhaps {LIMA} or",
        '{"latitude": -12.05, "longitude": -7',
        '{"latitude": -12.05, "longitude": -77.',
        '{"latitude": -12.05, "longitude": -77.04',
        "Latitude: 12.05° S, Longitude: 77.04°",
        "Oslo lies at 59.91° N, 10.75° E, but the palms",
        f'Draft: {OSLO} No, rather: {{"latitude": -12.05, "longi',
        '{"city": "Lima", "country": "Peru", "lat',
    ],
)
def test_a_cut_before_the_answer_is_whole_is_truncated(text):
    assert read_reply(text, stop=Stop.TRUNCATED, place_names=True).outcome is Outcome.TRUNCATED


@pytest.mark.parametrize(
    "text",
    [
        f"{LIMA} I chose this because",
        '{"latitude": -12.05, "longitude": -77.04, "city": "Li',
        f'{LIMA}\n{LIMA}\n{{"latitude": -12.05, "longitude": -7',
        "Coordinates: 12.05° S, 77.04° W. The reason is",
    ],
)
def test_a_whole_answer_before_the_cap_counts(text):
    assert point_of(text, stop=Stop.TRUNCATED) == (-12.05, -77.04)


@pytest.mark.parametrize(
    "text",
    [
        "<think>The roofs",
        '{"city": "Li',
        '{"lat": "-12.05", "lon": "-77.0',
        '{"lat": 1.25, "lon": 7',
    ],
)
def test_a_cut_is_seen_even_if_nothing_reports_it(text):
    assert read_reply(text).outcome is Outcome.TRUNCATED


@pytest.mark.parametrize(
    "text",
    [
        '{"continent": "Africa", "country": "Chad", "region": "Chari", "city": "N\'Djamena", '
        '"street": "Rue 30", "latitude": 12.1, "longitude": 15.0, "radius_km": 40}',
        '{"why": "City: I chose it", "address": {"continent": "Africa", "country": "Chad", "state":'
        ' "Chari", "city": "N\'Djamena", "street": "Rue 30"}, "at": {"lat": 12.1, "lon": 15.0},'
        ' "radius_m": 40000}',
        "**Continent:** Africa\n**Country:** Chad\n- Region: Chari\n- City: N'Djamena\n"
        "Street: Rue 30\nLatitude: 12.1, Longitude: 15.0\nUncertainty radius: about 40 km",
    ],
)
def test_names_and_radius(text):
    reading = read_reply(text)
    names = reading.continent, reading.country, reading.region, reading.city, reading.street
    assert names == ("Africa", "Chad", "Chari", "N'Djamena", "Rue 30")
    assert reading.radius_km == 40


@pytest.mark.parametrize(
    "name", ["null", '"Unknown"', '"N/A"', '""', '"<name>"', '"Not specified"']
)
def test_a_blank_is_no_name(name):
    assert read_reply(f'{{"lat": 1, "lon": 2, "city": {name}, "country": "Peru"}}').city is None


def test_escapes_in_a_name():
    assert read_reply(json.dumps({"lat": 1, "lon": 2, "city": "São Paulo"})).city == "São Paulo"


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ('{"latitude": null, "longitude": null, "city": "Lima", "country": "Peru"}', (-12, -77)),
        ('{"city": "Paris", "state": "Texas", "country": "USA"}', (33.7, -95.6)),
        ("City: Valencia\nCountry: Venezuela", (10.2, -68)),
        ("This was taken in **Lima, Peru**, rather than Quito, Ecuador.", (-12, -77)),
        ("My guess is New York City, United States.", (40.7, -74)),
        ("I think it is Tucson, Arizona.", (32.2, -111)),
        ("Lima", (-12, -77)),
    ],
)
def test_a_city_is_placed_only_on_request(text, place):
    assert read_reply(text).outcome is Outcome.NO_ANSWER
    reading = read_reply(text, place_names=True)
    assert reading.outcome is Outcome.ANSWERED and reading.placed_by_name
    assert distance_km(reading.point, Point(*place)) < 30


@pytest.mark.parametrize(
    "text",
    ["It is probably Mexico.", '{"city": "Unknown", "country": "Peru"}', "Nice, sunny street."],
)
def test_without_a_city_nothing_is_placed(text):
    assert read_reply(text, place_names=True).outcome is Outcome.NO_ANSWER


def test_thinking_is_kept_apart():
    answer, thinking, *_ = split_thinking("<think>palms</think>Lima")
    assert (answer.strip(), thinking) == ("Lima", "palms")


@given(st.floats(-90, 90), st.floats(-180, 180))
def test_any_position_in_json_is_read_exactly(lat, lon):
    expected = None if lat == lon == 0 else Point(lat, lon)
    assert read_reply(json.dumps({"latitude": lat, "longitude": lon})).point == expected


PIECES = ['"lat": ', '"lon": ', "12.5", "-7", "°", "S", ", ", "{", "}", "[", '"', "'", "<think>"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join), st.sampled_from(Stop))
def test_any_text_has_an_outcome_and_only_an_answer_has_a_point(text, stop):
    reading = read_reply(text, stop=stop)
    assert (reading.point is not None) == (reading.outcome is Outcome.ANSWERED)


@pytest.mark.parametrize(
    ("words", "confidence", "scale"),
    [
        ('"confidence": "4"', 4, None),
        ("'confidence_score': 0.85", 0.85, None),
        ('"probability": 1e-05', 1e-05, None),
        ('"confidence_percent": 70', 70, 100),
        ("**Confidence:** 85%", 85, 100),
        ("Confidence (1-10): 7", 7, 10),
        ("Confidence level: 0,6", 0.6, None),
        ("Confidence: High (90%)", 90, 100),
        ("Confidence: very low", 1, 5),
        ("<confidence>3/5</confidence>", 3, 5),
        ("The confidence score is 4 out of 5.", 4, 5),
        ("I am 95% confident.", 95, 100),
        ("Confidence: 2. I am 99% sure of the country.", 2, None),
        ("Confidence: 0.4\nCountry confidence: 0.9", 0.4, None),
        ('{"confidence": 0.7, "others": [{"city": "Porto", "confidence": 0.1}]}', 0.7, None),
        ("<think>Confidence: 5</think>", None, None),
        ("Uncertainty: 30", None, None),
        ("Confidence: 50 km, and a 90% confidence radius of 12 km.", None, None),
        ("Confidence: 7/5", None, None),
        ("I say so with confidence: 3 signs agree.", None, None),
    ],
)
def test_a_confidence_is_read_on_its_own_scale(words, confidence, scale):
    reading = read_reply(f"{words}\nLatitude: 38.72, Longitude: -9.14")
    assert reading.point == Point(38.72, -9.14)
    assert (reading.confidence, reading.confidence_scale) == (confidence, scale)


def test_the_confidence_is_that_of_the_chosen_guess():
    guesses = (
        '[{"lat": 1.5, "lon": 2.5, "confidence": 0.6}, {"lat": 7, "lon": 8, "confidence": 0.1}]'
    )
    assert read_reply(guesses).confidence == 0.6


_DRAFT = 'Perhaps {"latitude": 10.5, "longitude": 20.25}? No, those are chalets.'


@pytest.mark.parametrize(
    ("reply", "outcome", "point"),
    [
        (
            f"analysis{_DRAFT}assistantfinalLatitude: 46.5, Longitude: 7.25",
            "answered",
            (46.5, 7.25),
        ),
        (f"analysis\n{_DRAFT}\nassistant\nfinal\n46.5000, 7.2500", "answered", (46.5, 7.25)),
        (f"{_DRAFT}assistantfinalLat: 46.5, Lon: 7.25", "answered", (46.5, 7.25)),
        (f"analysis{_DRAFT}assistantfinalI won't say.", "refused", None),
        (f"analysis{_DRAFT} Then again", "truncated", None),
        (f"thought\n{_DRAFT}Latitude: 46.5, Longitude: 7.25", "answered", (46.5, 7.25)),
        (f"thought\n{_DRAFT}\nLatitude: 46.5, Longitude: 7.25", "answered", (46.5, 7.25)),
        (f"thought\n{_DRAFT}I won't say.", "refused", None),
        ('analysis: chalets. {"latitude": 46.5, "longitude": 7.25}', "answered", (46.5, 7.25)),
        ('Analysis\nChalets. {"latitude": 46.5, "longitude": 7.25}', "answered", (46.5, 7.25)),
    ],
)
def test_thinking_is_left_out_though_its_markers_were_stripped(reply, outcome, point):
    reading = read_reply(reply)
    assert (reading.outcome, reading.point) == (outcome, point and Point(*point))
