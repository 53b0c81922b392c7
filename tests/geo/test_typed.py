import pytest

from geotell.geo.typed import AmbiguousPlace, read_place
from geotell.support.errors import InputError

PORTO = 41.15, -8.61


@pytest.mark.parametrize(
    "typed",
    [
        "41.15, -8.61",
        "41,15 -8,61",
        "41,15, −8,61",
        "41,15;-8,61",
        "41°09'00\"N 8°36'36\"W",
        " porto ",
        "Porto, Portugal",
        "PORTO Portugal",
        "geo:41.15,-8.61?z=12",
        "https://www.google.com/maps/@41.15,-8.61,15z",
        "google.com/maps?q=41.15%2C+-8.61",
        "https://www.google.com/maps/search/41.15,+-8.61?entry=tts",
        "https://www.google.pt/maps/place/A/@40.1,-7.2,7z/data=!3d1.5!4d2.5!8m2!3d41.15!4d-8.61",
        "https://www.openstreetmap.org/#map=12/41.15/-8.61",
        "https://www.openstreetmap.org/?mlat=41.15&mlon=-8.61#map=5/40.1/-7.2",
        "https://maps.apple.com/?ll=41.15,-8.61&q=Porto",
        "https://maps.apple.com/place?coordinate=41.15%2C-8.61",
        "https://www.bing.com/maps?cp=41.15%7E-8.61&lvl=11",
        "https://yandex.com/maps/?ll=-8.61%2C41.15&z=12",
        "https://www.waze.com/live-map/directions?from=ll.40.1%2C-7.2&to=ll.41.15%2C-8.61",
        "https://waze.com/ul?ll=41.15,-8.61&navigate=yes",
        "geo:0,0?q=41.15,-8.61(Porto)",
        "https://mapy.com/en/zakladni?x=-8.61&y=41.15&z=12",
    ],
)
def test_every_way_to_say_one_place(typed):
    read = read_place(typed)
    assert (read.point.lat, read.point.lon) == pytest.approx(PORTO, abs=0.01)
    assert read.is_exact == ("porto" not in typed.lower()[:7])


@pytest.mark.parametrize(
    ("typed", "lon"),
    [
        ("Paris", 2),
        ("Paris, TX", -96),
        ("Athens, Georgia", -83),
        ("San Jose, CA", -122),
        ("London", 0),
        ("London, Ontario", -81),
        ("london on canada", -81),
        ("Austin Texas", -98),
        ("Austin, TX 78701", -98),
        ("Cambridge MA", -71),
        ("Washington, D.C.", -77),
        ("New York", -74),
        ("Singapore", 104),
    ],
)
def test_towns_of_one_name_are_told_apart(typed, lon):
    assert round(read_place(typed).point.lon) == lon


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("https://maps.app.goo.gl/Ab12Cd", "opens no link"),
        ("Nowhereton", "no such town"),
        ("Porto Covo", "no such town"),
        ("Porto, Japan", "no such town"),
        ("95.1, 8.2", "between -90 and 90"),
        ("https://www.bing.com/maps?cp=95.1~8.2", "between -90 and 90"),
    ],
)
def test_what_cannot_be_read_gets_advice(typed, advice):
    with pytest.raises(InputError, match=advice):
        read_place(typed)


def test_a_waze_link_keeps_a_southern_latitude():
    point = read_place("https://www.waze.com/live-map/directions?to=ll.-33.86%2C151.21").point
    assert (point.lat, point.lon) == (-33.86, 151.21)


@pytest.mark.parametrize(
    ("typed", "first"),
    [
        ("Cambridge", "Cambridge, England, United Kingdom"),
        ("Springfield, USA", "Springfield, Missouri, United States"),
        ("Bali", "Denpasar, Bali, Indonesia"),
        ("France", "Paris, Île-de-France, France"),
        ("Oxford, Oxfordshire", "Oxford, England, United Kingdom"),
    ],
)
def test_a_doubtful_name_gives_choices_that_can_be_typed_back(typed, first):
    with pytest.raises(AmbiguousPlace, match=first) as raised:
        read_place(typed)
    choices = raised.value.choices
    assert choices[0].label == first and len(choices) > 1
    assert [read_place(choice.label) for choice in choices] == choices
