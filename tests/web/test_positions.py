import pytest

from geotell.support.errors import InputError
from geotell.web.positions import read_typed_position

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
        "https://mapy.com/en/zakladni?x=-8.61&y=41.15&z=12",
    ],
)
def test_every_way_to_say_one_place(typed):
    read = read_typed_position(typed)
    assert (read.point.lat, read.point.lon) == pytest.approx(PORTO, abs=0.01)
    assert "Porto, Portugal" in read.words


@pytest.mark.parametrize(
    ("typed", "lon"),
    [("Paris", 2), ("Paris, TX", -96), ("Athens, Georgia", -83), ("San Jose, CA", -122)],
)
def test_towns_of_one_name_are_told_apart(typed, lon):
    assert round(read_typed_position(typed).point.lon) == lon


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
        read_typed_position(typed)
