"""Replies with markup, in other languages, with thinking in tags, and with a marked answer."""

import json
import random

import pytest

from geotell.geo.point import Point
from geotell.messages import Stop
from geotell.replies.boxes import read_boxes
from geotell.replies.marks import is_mark, split_thinking
from geotell.replies.outcome import Outcome
from geotell.replies.reply import read_reply

LIMA = (-12.05, -77.04)
DRAFT = "Perhaps Oslo, latitude 59.9139, longitude 10.7522."
THINKING = [
    ("<think>", "</think>"),
    ("<THINKING>", "</THINKING>"),
    ("<thought>", "</thought>"),
    ("◁think▷", "◁/think▷"),
    ("[THINK]", "[/THINK]"),
    ("<mm:think>", "</mm:think>"),
    ("<seed:think>", "</seed:think>"),
    ("<longcat_think>", "</longcat_think>"),
    ("<think_never_used_51bce0c7>", "</think_never_used_51bce0c7>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|think_start|>", "<|think_end|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("<reasoning>", "</reasoning>"),
    ("<scratchpad>", "</scratchpad>"),
]
ANSWER = [
    ("<answer>", "</answer>"),
    ("<ANSWER>\n", "\n</ANSWER>"),
    ("<final_answer>", "</final_answer>"),
    ("[ANSWER]", "[/ANSWER]"),
    ("\\boxed{", "}"),
    ("$$\\boxed{\\text{", "}}$$"),
    ("<|begin_of_box|>", "<|end_of_box|>"),
    ("<answer>So it is <|begin_of_box|>", "<|end_of_box|>.</answer>"),
]


def point_of(text, **options):
    point = read_reply(text, **options).point
    return point and (round(point.lat, 2), round(point.lon, 2))


def test_the_reported_cases(shared_data):
    lines = (shared_data / "cases/replies.jsonl").read_text("utf-8").splitlines()
    assert len(lines) == 13
    for case in map(json.loads, lines):
        reading = read_reply(case["reply"])
        assert reading.outcome in case["outcome"], case
        assert reading.point == (case["lat"] and Point(case["lat"], case["lon"])), case
        assert reading.city == case.get("city", reading.city)


@pytest.mark.parametrize(
    "text",
    [
        "Coordinates: **12.05** S / **77.04** W",
        "12.05° **S**, 77.04° **W**",
        "**Latitude:** **12.05**° South\n**Longitude:** *77.04*° West",
        "`12.05` S, `77.04` W",
        "__12.05__ _S_, __77.04__ _W_",
        "<b>12.05</b>&deg;&nbsp;S, <b>77.04</b>&deg;&nbsp;W",
        "$12.05^\\circ$ S, $77.04^\\circ$ W",
        "$12.05^{\\circ}$S, $77.04^{\\circ}$W",
        "\\(12.05^\\circ\\,\\mathrm{S}\\), \\(77.04^\\circ\\,\\mathrm{W}\\)",
        "$12.05^\\circ~\\text{ South}$ and $77.04^\\circ~\\text{ West}$",
        "$12{,}05\\degree$ S, $77{,}04\\degree$ W",
        "$12^\\circ 03^\\prime$ S, $77^\\circ 02' 24''$ W",
        "\\textbf{12.05}° S, \\textbf{77.04}° W",
        '{"answer": "$12.05^\\\\circ$ S, $77.04^\\\\circ$ W"}',
        "Latitude: $-$12.05, longitude: -**77.04**",
        "Coordinates: \\-12.05, \\-77.04",
        '{"lat": "\\u221212.05", "lon": "\\u221277.04"}',
        "Latitude: minus 12.05, longitude: negative 77.04",
        "Latitude: 12.05°  (S), Longitude: 77.04° [W]",
        "Latitude: 12.05 (Southern Hemisphere)\nLongitude: 77.04 (Western Hemisphere)",
        "Latitude: 12.05 (south latitude)\nLongitude: 77.04 (west longitude)",
        "Latitude (S): 12.05, Longitude (°W): 77.04",
        "South latitude: 12.05, west longitude: 77.04",
        "Latitude: South 12.05, Longitude: West 77.04",
        '{"latitude_south": 12.05, "longitude_west": 77.04}',
        "| Latitude (°S) | Longitude (°W) |\n|---|---|\n| 12.0500 | 77.0400 |",
        "Coordinates: 12.05, 77.04 (S, W)",
        "Latitude 12.05° south of the equator, longitude 77.04° west of Greenwich.",
        "12.05° S\n77.04° W",
        "12,05° Sur, 77,04° Oeste",
        "Está a 12.05 grados de latitud sur y 77.04 grados de longitud oeste.",
        "Latitud sur: 12.05, longitud oeste: 77.04",
        "12°03' Sul e 77°02'24,0\" Oeste",
        "Latitude : 12,05° Sud, longitude : 77,04° Ouest",
        "Latitudine: 12,05 sud; longitudine: 77,04 ovest",
        "12,05° südlicher Breite und 77,04° westlicher Länge",
        "12,05° s. Br., 77,04° w. L.",
        "Breitengrad: -12,05, Längengrad: -77,04",
        "Koordinaten: -12,0500, -77,0400",
        "12,05° ZB, 77,04° WL",
        "12,05° ю. ш., 77,04° з. д.",
        "Широта: 12.05° Ю, долгота: 77.04° З",
        "12.05° южной широты и 77.04° западной долготы",
        "12,05° LS, 77,04° BB",
        "12,05° Lintang Selatan, 77,04° Bujur Barat",
        "12.05° Güney, 77.04° Batı",
        "12.05° Nam, 77.04° Tây",
        "12.05° جنوباً، 77.04° غرباً",
        "12.05° दक्षिण, 77.04° पश्चिम",
        "纬度：12.05（南纬），经度：77.04（西经）",
        "纬度：南纬12.05°，经度：西经77.04°",
        "位于南纬12度03分，西经77度02分24秒附近",
        "12.05°南纬 77.04°西经",
        "南緯12.05度、西経77.04度です",
        "緯度：12.05° 南，經度：77.04° 西",
        "남위 12.05도, 서경 77.04도",
        "坐标为-12.05, -77.04左右",
    ],
)
def test_a_hemisphere_is_read_through_markup_and_in_other_languages(text):
    assert point_of(text) == LIMA


@pytest.mark.parametrize(
    "text",
    [
        "Latitude: 48.85 (south of the river), longitude: 2.35 (west of the centre)",
        "Latitude 48.85 south of the river, longitude 2.35 west of the centre",
        "Latitude 48.85° sur la Seine, longitude 2.35°",
        "La latitude 48.85 est probable, et la longitude 2.35 aussi.",
        "Latitude: 48.85 e longitude: 2.35",
        "Coordinates: 48.8500, 2.3500 West Paris",
        "Latitude (°N): 48.85, Longitude (°E): 2.35",
        "48,85° N, 2,35° L",
        "48.85° с. ш., 2.35° в. д.",
    ],
)
def test_a_direction_or_another_word_is_no_hemisphere(text):
    assert point_of(text) == (48.85, 2.35)


@pytest.mark.parametrize(
    ("text", "point"),
    [
        ("Coordenadas: 40.42° N, 3.70° O", (40.42, -3.70)),
        ("Latitud: 40,42 N\nLongitud: 3,70 O", (40.42, -3.70)),
        ("Madrid (40.42° N, 3.70° O)", (40.42, -3.70)),
        ("Somewhere in Ireland: 53.1° N, 8.2° O", (53.1, -8.2)),
        ("Koordinaten: 52,52° N, 13,40° O", (52.52, 13.40)),
        ("Berlin: 52°31′N 13°24′O", (52.52, 13.40)),
        ("Das ist London: 51.51° N, 0.12° O", (51.51, 0.12)),
        ("C'est Londres : 51.51° N, 0.12° O", (51.51, -0.12)),
        ("40.42° N, -3.70° O", (40.42, -3.70)),
        ("Praha: 50.08° S, 14.42° V", (50.08, 14.42)),
        ("Ankara: 39.93° K, 32.86° D", (39.93, 32.86)),
        ("Lima: 12.0500° S, 77.0400° länteen", LIMA),
        ("40.42° N, 3.70° O", None),
        ("London: 51.51° N, 0.12° O", None),
        ("Latitude 59.91, longitude 10.75? No: latitude 40.42 N, longitude 3.70 O", None),
        ("50.08° S, 14.42° V", None),
        ("12.0500° S, 77.0400° länteen", None),
    ],
)
def test_an_ambiguous_letter_is_settled_by_place_or_language_or_not_at_all(text, point):
    assert point_of(text) == point


@pytest.mark.parametrize(("opening", "closing"), THINKING)
def test_thinking_is_never_the_answer(opening, closing):
    assert point_of(f"{opening}{DRAFT}{closing}Coordinates: -12.05, -77.04") == LIMA
    assert point_of(f"{DRAFT}{closing}It could be anywhere.") is None
    assert read_reply(f"{opening}{DRAFT} Then again the").outcome is Outcome.TRUNCATED
    assert DRAFT in split_thinking(f"{opening}{DRAFT}{closing}Lima")[1]


def test_an_answer_tag_in_thinking_ends_nothing():
    thinking = f"<think>I must use <answer>59.91, 10.75</answer> tags. {DRAFT}"
    assert read_reply(thinking).outcome is Outcome.TRUNCATED
    assert point_of(f"{thinking}</think>Coordinates: -12.05, -77.04") == LIMA


def test_a_section_that_is_the_whole_reply_holds_the_answer():
    assert point_of("<reply><analysis>Lima, at 12.05° S, 77.04° W.</analysis></reply>") == LIMA
    assert point_of('{"why": "<reasoning>", "lat": -12.05, "lon": -77.04}') == LIMA


@pytest.mark.parametrize(("opening", "closing"), ANSWER)
def test_a_marked_answer_outranks_the_rest(opening, closing):
    oslo = '{"latitude": 59.91, "longitude": 10.75, "city": "Oslo"}'
    for answer in ("-12.05, -77.04", "(-12.05,-77.04)", "12.05° S, 77.04° W"):
        reading = read_reply(f"{oslo} No. {opening}{answer}{closing}\nFinal check: {DRAFT}")
        assert (reading.point, reading.city) == (Point(*LIMA), None)
    named = read_reply(f"{opening}lat: -12, lon: -77\ncountry: Peru\ncity: Lima{closing}")
    assert (named.point, named.city, named.country) == (Point(-12, -77), "Lima", "Peru")


@pytest.mark.parametrize(
    ("text", "point"),
    [
        (f"{DRAFT}\nLatitude: \\boxed{{12.05}} S\nLongitude: \\boxed{{77.04}} W", LIMA),
        (f"{DRAFT} So \\boxed{{-12.05}}, \\boxed{{-77.04}}", LIMA),
        ("\\boxed{59.91, 10.75} No, wait: \\boxed{-12.05, -77.04}", LIMA),
        ("\\boxed{-12.05, -77.04} Alternatively, \\boxed{59.91, 10.75}", LIMA),
        (f"{DRAFT} <answer>-12 -77</answer>", (-12, -77)),
        (f"{DRAFT} <answer>-12.05, -77.04", LIMA),
        ("<|begin_of_box|>Lima, Peru<|end_of_box|> is at 12.05° S, 77.04° W.", LIMA),
        ("<answer>Peru</answer> Coordinates: -12.05, -77.04", LIMA),
        ("The form is <answer>lat, lon</answer>. Coordinates: -12.05, -77.04", LIMA),
        (f"{DRAFT} But no. <answer>Lima, Peru</answer>", None),
        (f"{DRAFT} But no. <answer>Peru</answer>", None),
        (f"{DRAFT} <answer>Unknown</answer>", None),
        (f"{DRAFT} <answer>I cannot help with that.</answer>", None),
        (f'{DRAFT} <answer>{{"lat": null, "lon": null}}</answer>', None),
    ],
)
def test_marks_with_halves_second_thoughts_or_only_words(text, point):
    assert point_of(text) == point


def test_a_cut_spoils_an_open_mark_and_not_a_closed_one():
    assert point_of(f"{DRAFT} <answer>-12.05, -7", stop=Stop.TRUNCATED) is None
    assert point_of(f"{DRAFT} <answer>-12.05, -77.04</answer> As", stop=Stop.TRUNCATED) == LIMA


def test_names_outside_the_marks_are_kept_without_them():
    reading = read_reply("City: <|begin_of_box|>Lima<|end_of_box|>\n\\boxed{-12.05, -77.04}")
    assert (reading.point, reading.city) == (Point(*LIMA), "Lima")


def test_a_street_keeps_its_words():
    text = '{"lat": 1.5, "lon": 2.5, "street": "100 West 5th Street", "city": "Breitenbach"}'
    assert (read_reply(text).street, read_reply(text).city) == (
        "100 West 5th Street",
        "Breitenbach",
    )


def test_which_special_tokens_a_local_model_must_keep():
    assert all(map(is_mark, ["[THINK]", "</think>", "<|begin_of_box|>", "<|channel>"]))
    assert not any(map(is_mark, ["<|im_end|>", "</s>", "<end_of_utterance>"]))


PIECES = [
    *(mark for pair in THINKING + ANSWER for mark in pair),
    *['"lat": ', '"lon": ', "latitude ", "longitud ", "12.5", "77,04", "0", "-7", "1e999", "٣.٥"],
    *[
        "° N, 3.7° O",
        "° S, 14.42° V",
        " sur ",
        "南纬",
        "西经",
        "度",
        " ю. ш.",
        "\\text{",
        "^\\circ",
    ],
    *['"cıty": "a"', '"ſtate": "b"', "\nCİty: c", '"city": "\\ud800\ud800"', "radius 9 km", "ﬃ"],
    *"°'\"{}[]()$*_`\\,;. \n\0SWOİ",
]


@pytest.mark.parametrize("seed", range(4))
def test_nothing_raises_and_every_name_can_be_stored(seed):
    chance = random.Random(seed)
    for _ in range(300):
        text = "".join(chance.choices(PIECES, k=chance.randrange(30)))
        reading = read_reply(text, stop=chance.choice([Stop.COMPLETE, Stop.TRUNCATED]))
        assert (reading.point is not None) == (reading.outcome is Outcome.ANSWERED)
        assert f"{reading.city}{reading.region}".encode()
        read_boxes(text, None, 10, 10)
